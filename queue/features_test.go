package queue

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/testenv"
)

func TestRetryKeepsTheFieldsOfALaterVersion(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		run := testenv.Must(s.Cancel(ctx, submit(t, s, Job{}).ID))(t)
		later := `{"prompt":"work","model":"old","orbit":{"depth":9007199254740993},"resources":{"cpu":2,"gpus":1},"setup":{"files":[{"path":"a","mode":384}]}}`
		check(t, s.redis.HSet(ctx, runKey(run.ID), "job", later).Err(), nil)
		testenv.Must(s.Retry(ctx, run.ID, RetryOptions{Model: "new"}))(t)
		stored := s.redis.HGet(ctx, runKey(run.ID), "job").Val()
		if got := gjson.Get(stored, "[model,orbit.depth,resources.cpu,resources.gpus,setup.files.0.mode]").Raw; got != `["new",9007199254740993,2,1,384]` {
			t.Errorf("the job became %s", stored)
		}
	})
}

// olderStore opens the same Redis as a version that has only these features would.
func olderStore(t *testing.T, s *Store, features ...string) *Store {
	older := open(t, "redis://"+s.dialer.addr)
	older.features = features
	return older
}

func awaitParked(t *testing.T, s *Store, id string) (run Run) {
	t.Helper()
	testenv.Eventually(t, "the run is parked", func() bool {
		run = testenv.Must(s.Get(t.Context(), id))(t)
		return run.Waiting != ""
	})
	return run
}

var seeded = Job{Options: Options{ModelSeed: new(0)}}

func TestEachOptionRequiresTheFeatureOfItsName(t *testing.T) {
	for field := range reflect.TypeFor[Options]().Fields() {
		var job Job
		value := reflect.ValueOf(&job.Options).Elem().FieldByIndex(field.Index)
		switch field.Type.Kind() {
		case reflect.Pointer:
			value.Set(reflect.New(field.Type.Elem()))
		case reflect.String:
			value.SetString("x")
		case reflect.Bool:
			value.SetBool(true)
		case reflect.Int, reflect.Int64:
			value.SetInt(1)
		case reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		default:
			t.Fatalf("teach this test to set %s", field.Name)
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if got := job.Requires(); !slices.Equal(got, []string{name}) || !slices.Contains(supportedFeatures(), name) {
			t.Errorf("%s requires %v, and this version has %v", field.Name, got, supportedFeatures())
		}
	}
}

func TestATaggedFieldRequiresItsFeatureAtAnyDepth(t *testing.T) {
	type stage struct {
		Network bool `feature:"network"`
	}
	type job struct {
		Prompt string
		Repo   string `feature:"repos"`
		Setup  *stage
	}
	fields := featureFields(reflect.TypeFor[job](), nil)
	for want, j := range map[string]job{"": {Prompt: "p", Setup: &stage{}}, "repos": {Repo: "r"}, "network,repos": {Repo: "r", Setup: &stage{Network: true}}} {
		if got := featureList(featuresSetIn(reflect.ValueOf(j), fields)); got != want {
			t.Errorf("%+v requires %q, want %q", j, got, want)
		}
	}
}

// A field without a feature would be ignored, silently, by workers that do not know it.
func TestEveryFieldThatIsAddedToAJobHasAFeature(t *testing.T) {
	// Every worker of format 2 knows these, so this list never grows.
	known := strings.Fields(`Prompt Key Queue Source SourceID Settle Profile Provider Model Instructions Timezone Toolsets
		AddToolsets DenyToolsets Skills Backend Image Cwd Workspace Resources WritableRoot Build FreshFolder RestartOnLoss Setup
		Script NoAgent EndWith Check Attended MaxSteps Timeout Budget Options Account Foreground Variables AskTargets Creator`)
	for field := range reflect.TypeFor[Job]().Fields() {
		if !slices.Contains(known, field.Name) && field.Tag.Get("feature") == "" {
			t.Errorf(`give Job.%s a tag feature:"NAME"`, field.Name)
		}
	}
}

func TestARunWaitsForAWorkerWithItsFeatureAndDelaysNoOther(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		older := consume(t, olderStore(t, s, "reasoning"), ConsumerConfig{Lease: noReaping})
		needy, plain := submit(t, s, seeded), submit(t, s, Job{Options: Options{Reasoning: "low"}})
		lease := older.next()
		if lease.Run.ID != plain.ID {
			t.Fatalf("the older worker took %+v", lease.Run)
		}
		older.finish(lease, Succeeded)
		parked, census := awaitParked(t, s, needy.ID), testenv.Must(s.Census(t.Context()))(t)
		if parked.State != Queued || parked.Attempts != 0 || !strings.Contains(parked.Waiting, "supports model_seed") || !slices.Equal(parked.Requires, []string{"model_seed"}) {
			t.Errorf("the run is %+v", parked)
		}
		if census.Unsupported != 1 || !slices.Equal(census.Workers[0].Features, []string{"reasoning"}) {
			t.Errorf("the census is %+v", census)
		}
		consume(t, s, ConsumerConfig{Queues: map[string]int{"other": 1}}).awaitIdle()
		if got := consume(t, s, ConsumerConfig{Lease: noReaping}).next().Run; got.ID != needy.ID || got.Waiting != "" || got.Attempts != 1 {
			t.Errorf("the newer worker took %+v", got)
		}
	})
}

func TestATakeoverPassesOverAWorkerThatLacksTheFeature(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		dying := consume(t, s, ConsumerConfig{})
		run := submit(t, s, seeded)
		dying.next()
		dying.freeze()
		busy := consume(t, s, ConsumerConfig{})
		submit(t, s, Job{})
		current := busy.next()
		older := consume(t, olderStore(t, s), ConsumerConfig{})
		expireLease(t, s, run.ID)
		awaitParked(t, s, run.ID)

		busy.finish(current, Succeeded)
		if lease := busy.next(); lease.Run.ID != run.ID || lease.Reason != ReasonTakeover || len(older.leases) != 0 {
			t.Errorf("claimed %+v for %q", lease.Run, lease.Reason)
		}
	})
}

func TestTheReaperFindsAParkedRunWhoseNoticeWasLost(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		consume(t, olderStore(t, s), ConsumerConfig{})
		run := submit(t, s, seeded)
		awaitParked(t, s, run.ID)
		resumable := func(features string) bool {
			return testenv.Must(s.call(ctx, reapScript, time.Hour.Microseconds(), false, 0, 0, features, DefaultQueue).BoolSlice())(t)[0]
		}
		if !resumable("model_seed") || resumable("seed") {
			t.Error("the reaper does not go by the worker's features")
		}
		// A restored backup lacks the reaper's notes.
		check(t, s.redis.Del(ctx, prefix+"sweep").Err(), nil)
		testenv.Eventually(t, "the run is found after a restore", func() bool { return resumable("model_seed") })

		testenv.Must(s.Cancel(ctx, run.ID))(t)
		if resumable("model_seed") || len(s.redis.Keys(ctx, prefix+"held*").Val()) != 0 || s.redis.HExists(ctx, prefix+"sweep", "features").Val() {
			t.Error("a cancelled run has left something behind")
		}
	})
}

func TestARetryRequiresWhatItAddsAndWhatALaterVersionDid(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		run := testenv.Must(s.Cancel(ctx, submit(t, s, Job{}).ID))(t)
		check(t, s.redis.HSet(ctx, runKey(run.ID), "requires", "mailbox").Err(), nil)
		retried := testenv.Must(s.Retry(ctx, run.ID, RetryOptions{Changes: &Choices{Options: seeded.Options}}))(t)
		consume(t, s, ConsumerConfig{})
		if !slices.Equal(retried.Requires, []string{"mailbox", "model_seed"}) || !strings.Contains(awaitParked(t, s, run.ID).Waiting, "mailbox") {
			t.Errorf("the run requires %v", retried.Requires)
		}
	})
}

func TestRetentionLeavesARunToAWorkerThatHasItsFeatures(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		needy, plain := testenv.Must(s.Cancel(ctx, submit(t, s, seeded).ID))(t), testenv.Must(s.Cancel(ctx, submit(t, s, Job{}).ID))(t)
		check(t, s.call(ctx, expireScript, -time.Second.Microseconds(), expireBatch, "").Err(), nil)
		testenv.Must(s.Get(ctx, needy.ID))(t)
		_, err := s.Get(ctx, plain.ID)
		check(t, err, ErrNotFound)

		check(t, s.call(ctx, expireScript, -time.Hour.Microseconds(), expireBatch, "model_seed").Err(), nil)
		_, err = s.Get(ctx, needy.ID)
		check(t, err, ErrNotFound)
	})
}
