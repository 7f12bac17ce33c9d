package queue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/store/lua"
	"github.com/drover-fleet/drover/internal/testenv"
)

// runLua runs code after the prelude. For an earlier version, the prelude neither indexes runs nor moves the mark.
func runLua(t testing.TB, s *Store, earlier bool, code string, args ...any) {
	t.Helper()
	if earlier {
		code = "index_run, unindex_run, is_index_whole = function() end, function() end, function() end\n" + code
	}
	files := fstest.MapFS{"lua/prelude.lua": {Data: testenv.Must(luaFiles.ReadFile("lua/prelude.lua"))(t)}, "lua/code.lua": {Data: []byte(code + "\nreturn 1")}}
	check(t, lua.Folder(files, "shared/owners", "prelude")("code").Run(context.Background(), s.redis, args...).Err(), nil)
}

func submitAsEarlier(t *testing.T, s *Store, job Job) Run {
	run := submit(t, s, job)
	check(t, s.redis.HDel(t.Context(), runKey(run.ID), "kind", "source_id").Err(), nil)
	return run
}

func idsOf(runs []Run) (ids []string) {
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	return ids
}

func pagedIDs(t *testing.T, s *Store, f Filter) (ids []string) {
	for cursor, first := "", true; first || cursor != ""; first = false {
		runs, next, err := s.Page(t.Context(), f, cursor)
		check(t, err, nil)
		ids, cursor = append(ids, idsOf(runs)...), next
	}
	return ids
}

func TestListsAreRightWhicheverVersionsChangedTheRuns(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		testenv.Property(t, func(r *rapid.T) {
			pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(r, "value") }
			for _, key := range testenv.Must(s.redis.Keys(ctx, "*").Result())(t) {
				if key != formatKey && key != idKey {
					s.redis.Del(ctx, key)
				}
			}
			for range rapid.IntRange(1, 16).Draw(r, "changes") {
				earlier, all := rapid.Bool().Draw(r, "earlier"), testenv.Must(s.List(ctx, Filter{}))(t)
				if len(all) == 0 || rapid.IntRange(0, 3).Draw(r, "submit") == 0 {
					job := Job{Source: Source(pick("cli", "cron")), SourceID: pick("", "a:1"), Profile: pick("", "Ops"), Settle: rapid.Bool().Draw(r, "settle")}
					job.CreatedBy = pick("", `Ann/"B"`)
					map[bool]func(*testing.T, *Store, Job) Run{false: submit, true: submitAsEarlier}[earlier](t, s, job)
					continue
				}
				run := all[rapid.IntRange(0, len(all)-1).Draw(r, "run")]
				switch change := pick("reopen", "settle", "remove", "index"); {
				case !run.State.Final():
					state, fault, _ := strings.Cut(pick("succeeded", "cancelled", "failed model", "failed limit"), " ")
					runLua(t, s, earlier, "finish(load(ARGV[1]), ARGV[2], ARGV[3])", run.ID, state, fmt.Sprintf(`{"output":"\"fault\":\"agent\"","fault":%q}`, fault))
				case change == "reopen":
					runLua(t, s, earlier, "reopen(load(ARGV[1]), 'retry')", run.ID)
				case change == "remove":
					runLua(t, s, earlier, "delete_run(ARGV[1])", run.ID)
				case change == "index":
					check(t, s.call(ctx, indexScript, 1).Err(), nil)
				default:
					for _, entry := range s.redis.XRangeN(ctx, prefix+"finished", "-", "+", 1).Val() {
						s.redis.XGroupCreate(ctx, prefix+"finished", "group", "0")
						check(t, s.call(ctx, settledScript, "group", entry.ID, entry.Values["run"]).Err(), nil)
					}
				}
			}
			all := testenv.Must(s.List(ctx, Filter{}))(t)
			for range 4 {
				f := Filter{
					State: State(pick("", "", "queued", "succeeded", "failed")), Source: Source(pick("", "", "cron")), SourceID: pick("", "", "a:1"),
					Profile: pick("", "", "default", "OPS"), CreatedBy: pick("", "", `ann/"b"`), Fault: Fault(pick("", "", "", "limit")), Limit: rapid.IntRange(0, 2).Draw(r, "limit"),
				}
				want := idsOf(slices.DeleteFunc(slices.Clone(all), func(run Run) bool { return !f.matches(run) }))
				if got := pagedIDs(t, s, f); !slices.Equal(got, want) {
					r.Fatalf("%+v lists %v, want %v", f, got, want)
				}
			}

			// Once all runs are gone, nothing of them stays in the indexes.
			for _, run := range all {
				runLua(t, s, rapid.Bool().Draw(r, "earlier"), "delete_run(ARGV[1])", run.ID)
			}
			check(t, s.catchUpIndex(ctx), nil)
			if left := slices.Concat(s.redis.Keys(ctx, prefix+"runs:kind*").Val(), s.redis.Keys(ctx, prefix+"runs:source_id*").Val()); len(left) > 0 {
				r.Fatalf("%v are left", left)
			}
		})
	})
}

// keepEarlierRuns stores runs that an earlier version has ended, many of them at the same instant. Only the first has the profile rare.
func keepEarlierRuns(t *testing.T, s *Store, count int) {
	ctx, start := t.Context(), time.Now().Add(-time.Hour).UnixMicro()
	testenv.Must(s.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range count {
			id, at, job := fmt.Sprintf("run_%05d", i), start+int64(i/70), `{"prompt":"hay","source":"batch"}`
			if i == 0 {
				job = `{"prompt":"a N\u00c9EDLE","source":"batch","profile":"Rare","source_id":"batch_1"}`
			}
			p.HSet(ctx, runKey(id), "id", id, "state", "succeeded", "source", "batch", "created", at, "finished", at, "job", job)
			for _, index := range []string{"runs", "runs:state:succeeded", "runs:source:batch", "expiry"} {
				p.ZAdd(ctx, prefix+index, redis.Z{Score: float64(at), Member: id})
			}
		}
		return nil
	}))(t)
}

func TestAnEarlierVersionsRunsAreListedAtOnceAndThenWithoutReadingOthers(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.StartRedis(t).URL())
	ctx := t.Context()
	keepEarlierRuns(t, s, 1500)
	testenv.Must(s.Cancel(ctx, submit(t, s, Job{}).ID))(t)
	commands := func() (ran int) {
		_, _ = fmt.Sscan(s.redis.InfoMap(ctx, "stats").Val()["Stats"]["total_commands_processed"], &ran)
		return ran
	}
	expectLists := func() (cost int) {
		before := commands()
		for _, f := range []Filter{{Profile: "rare"}, {SourceID: "batch_1"}, {Profile: "rare", State: Succeeded, Source: SourceBatch}} {
			if got := pagedIDs(t, s, f); !slices.Equal(got, []string{"run_00000"}) {
				t.Errorf("%+v lists %v", f, got)
			}
		}
		return commands() - before
	}
	expectLists()

	h := consume(t, s, ConsumerConfig{})
	testenv.Eventually(t, "a worker has indexed the runs", func() bool {
		left, err := s.redis.ZCount(ctx, prefix+"expiry", "("+s.redis.HGet(ctx, prefix+"indexed", "time").Val(), "+inf").Result()
		return err == nil && left == 0
	})
	h.Close()
	if cost := expectLists(); cost == 0 || cost > 100 {
		t.Errorf("three lists of one run took %d commands", cost)
	}
	if got := pagedIDs(t, s, Filter{Profile: "default", Limit: 33}); len(got) != 1500 || len(slices.Compact(got)) != 1500 {
		t.Errorf("the other profile has %d runs, want 1500", len(got))
	}
}

func TestListsReadNoJobOfARunThatTheyLeaveOut(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		wanted := submit(t, s, Job{Profile: "ops"})
		ended := testenv.Must(s.Cancel(t.Context(), submit(t, s, Job{}).ID))(t)
		for _, other := range []Run{ended, submit(t, s, Job{})} {
			check(t, s.redis.HSet(t.Context(), runKey(other.ID), "job", "{").Err(), nil)
		}
		if got := pagedIDs(t, s, Filter{Profile: "ops"}); !slices.Equal(got, []string{wanted.ID}) {
			t.Errorf("got %v, want %s", got, wanted.ID)
		}
	})
}

func TestARetryInAnotherProfileIsListedThere(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		id := testenv.Must(s.Cancel(t.Context(), submit(t, s, Job{}).ID))(t).ID
		testenv.Must(s.Retry(t.Context(), id, RetryOptions{Changes: &Choices{Profile: "ops"}}))(t)
		testenv.Must(s.Cancel(t.Context(), id))(t)
		if got := pagedIDs(t, s, Filter{Profile: "ops"}); !slices.Equal(got, []string{id}) {
			t.Errorf("got %v, want %s", got, id)
		}
	})
}

func TestAPageOfASearchEndsEarlyAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.StartRedis(t).URL())
	keepEarlierRuns(t, s, searchedRuns+500)
	f := Filter{Search: "néedle", Limit: 5}
	if runs, next, err := s.Page(t.Context(), f, ""); len(runs) > 0 || next == "" || err != nil {
		t.Errorf("the first page has %d runs and the cursor %q: %v", len(runs), next, err)
	}
	if got := idsOf(testenv.Must(s.List(t.Context(), f))(t)); !slices.Equal(got, []string{"run_00000"}) {
		t.Errorf("the whole list is %v", got)
	}
}
