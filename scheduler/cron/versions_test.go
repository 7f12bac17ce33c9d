package cron

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestARunGetsItsJobsFeaturesAndTheFieldsOfALaterVersion(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		ctx := t.Context()
		job := b.create(Spec{Options: queue.Options{Reasoning: "low"}})
		if requires := gjson.Get(b.get(job).storedSpec, "requires").Raw; requires != `["reasoning"]` {
			t.Errorf("the stored job requires %s", requires)
		}
		later := strings.Replace(b.get(job).storedSpec, `"requires":[`, `"orbit":{"url":"u"},"requires":["orbit",`, 1)
		testenv.NoError(t, b.redis.HSet(ctx, prefix+"job:"+job.ID, "spec", later).Err())

		testenv.Must(b.Update(ctx, job.ID, func(spec *Spec) error {
			spec.Options = queue.Options{TopP: new(0.5)}
			return nil
		}))(t)
		run := b.fire(job, 0)
		stored := b.redis.HGet(ctx, "drover:run:"+run.ID, "job").Val()
		if !slices.Equal(run.Requires, []string{"orbit", "top_p"}) || gjson.Get(stored, "[orbit.url,top_p,reasoning,schedule]").Raw != `["u",0.5]` {
			t.Errorf("the run requires %v, and has the job %s", run.Requires, stored)
		}
	})
}

func TestAJobCannotNameAPrivateQueue(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		job := b.create(Spec{})
		for _, name := range []string{"private.eu", "private.host-1-abcd"} {
			_, createErr := b.Create(t.Context(), Spec{Prompt: "p", Schedule: "every 1h", Queue: name})
			_, updateErr := b.Update(t.Context(), job.ID, func(spec *Spec) error {
				spec.Queue = name
				return nil
			})
			if !errors.Is(createErr, ErrInvalid) || !errors.Is(updateErr, ErrInvalid) {
				t.Errorf("with %s, Create gave %v and Update %v", name, createErr, updateErr)
			}
		}
	})
}

func TestAStoredJobThatNamesAPrivateQueueFailsVisiblyUntilItIsEdited(t *testing.T) {
	onEachStore(t, func(t *testing.T, b *testStore) {
		ctx := t.Context()
		job := b.create(Spec{Queue: "eu"})
		earlier := strings.Replace(b.get(job).storedSpec, `"eu"`, `"private.eu"`, 1)
		testenv.NoError(t, b.redis.HSet(ctx, prefix+"job:"+job.ID, "spec", earlier).Err())
		if _, err := b.Trigger(ctx, job.ID); !errors.Is(err, queue.ErrInvalidJob) || !strings.Contains(b.get(job).LastError, "reserved") {
			t.Errorf("got %v, and the job's last error is %q", err, b.get(job).LastError)
		}
		testenv.Must(b.Update(ctx, job.ID, func(spec *Spec) error {
			spec.Queue = "eu"
			return nil
		}))(t)
		if run := b.fire(job, 0); run.Queue != "eu" {
			t.Errorf("the next run is %+v", run)
		}
	})
}
