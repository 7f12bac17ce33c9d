package kanban

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/queue"
)

// rewriteSpec changes a stored card into what another version would have written.
func (r *testBoard) rewriteSpec(id, from, to string) {
	spec := r.redis.HGet(r.ctx, prefix+"card:"+id, "spec").Val()
	if !strings.Contains(spec, from) {
		r.t.Fatalf("%s lacks %s", spec, from)
	}
	r.check(r.redis.HSet(r.ctx, prefix+"card:"+id, "spec", strings.Replace(spec, from, to, 1)).Err())
}

func TestARunGetsItsCardsFeaturesAndTheFieldsOfALaterVersion(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		card := r.ok(r.Create(r.ctx, Draft{Title: "x", Terms: Terms{Job: queue.Job{Options: queue.Options{Reasoning: "low"}}}}))
		r.rewriteSpec(card.ID, `"requires":["reasoning"]`, `"zone":{"url":"u"},"requires":["reasoning","zone"]`)
		r.dispatch()
		run := r.runOf(card.ID)
		stored := r.redis.HGet(r.ctx, "drover:run:"+run.ID, "job").Val()
		if !slices.Equal(run.Requires, []string{"reasoning", "zone"}) || gjson.Get(stored, "[zone.url,reasoning,source_id]").Raw != `["u","low","`+card.ID+`"]` {
			t.Errorf("the run requires %v, and has the job %s", run.Requires, stored)
		}
	})
}

func TestACardCannotNameAPrivateQueueAndAStoredOneIsBlocked(t *testing.T) {
	onBothStores(t, func(t *testing.T, r *testBoard) {
		for _, name := range []string{"private.eu", "private.host-1-abcd"} {
			_, err := r.Create(r.ctx, Draft{Title: "x", Terms: Terms{Job: queue.Job{Queue: name}}})
			if !errors.Is(err, ErrRefused) && !errors.Is(err, queue.ErrInvalidJob) {
				t.Errorf("with %s: got %v", name, err)
			}
		}
		inEurope := Draft{Title: "x", Terms: Terms{Job: queue.Job{Queue: "eu"}}}
		started := r.ok(r.Create(r.ctx, inEurope))
		r.dispatch()
		waiting := r.ok(r.Create(r.ctx, inEurope))
		r.rewriteSpec(started.ID, `"eu"`, `"private.eu"`)
		r.rewriteSpec(waiting.ID, `"eu"`, `"private.eu"`)
		r.dispatch()
		r.expect(waiting.ID, Blocked, "reserved")
		r.ok(r.Archive(r.ctx, started.ID))
		if run := r.runOf(started.ID); run.State != queue.Cancelled {
			t.Errorf("the archived card's run is %s", run.State)
		}
	})
}
