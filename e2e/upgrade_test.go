package e2e

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/redistest"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
)

// format1 has a store that the first release wrote. make.sh there says what is in it.
const format1 = "testdata/format1"

// keepOldData stops retention from removing the test data, however old it gets.
var keepOldData = []string{"DROVER_RUNS_RETENTION=30000d", "DROVER_KANBAN_RETENTION=30000d"}

// afterTheUpgrade completes cards, and has the interrupted run read its notes and receipts.
func afterTheUpgrade(_ context.Context, req modeltest.Request) modeltest.Response {
	results := req.Results()
	switch {
	case titleOf(req) != "":
		return completeCard("done")
	case !strings.HasPrefix(req.Prompt(), "Be interrupted."):
		return modeltest.Say("done")
	case len(results) == 4:
		return modeltest.Call("todo", struct{}{})
	case len(results) == 5:
		return modeltest.Call("process", map[string]string{"action": "log", "session_id": gjson.Get(results[1], "session_id").String()})
	}
	return modeltest.Say(strings.Join(results[4:], "\n"))
}

func fleetOfFormat1(t *testing.T) *fleet {
	dir := t.TempDir()
	testenv.NoError(t, os.WriteFile(filepath.Join(dir, "dump.rdb"), testenv.Must(os.ReadFile(format1+"/dump.rdb"))(t), 0o600))
	f := newFleet(t, afterTheUpgrade, "--appendonly", "no", "--dir", dir)
	f.home = f.with(keepOldData...)
	return f
}

func (f *fleet) expectFormat(want string) {
	f.t.Helper()
	if got := f.store.Redis().Get(f.t.Context(), "drover:format").Val(); got != want {
		f.t.Fatalf("the store has format %s, want %s", got, want)
	}
}

// expectTheSameViews checks that each command prints all that the first release printed.
func (f *fleet) expectTheSameViews() {
	f.t.Helper()
	views := gjson.ParseBytes(testenv.Must(os.ReadFile(format1 + "/views.json"))(f.t)).Map()
	if len(views) == 0 {
		f.t.Fatal("there are no views")
	}
	for command, want := range views {
		got := f.ok(append(strings.Fields(command), "--json")...)
		if path, lacks := lacking(gjson.Parse(got), want); lacks {
			f.t.Errorf("%s differs at %s:\n%.3000s", command, path, got)
		}
	}
}

// lacking returns the path of a value that got does not have. Its objects may have more fields.
func lacking(got, want gjson.Result) (path string, lacks bool) {
	if want.Type != gjson.JSON {
		return " (want " + want.Raw + ")", !got.Exists() || !reflect.DeepEqual(got.Value(), want.Value())
	}
	if want.IsArray() && (!got.IsArray() || len(got.Array()) != len(want.Array())) {
		return " (in its length)", true
	}
	for key, value := range want.ForEach {
		if path, lacks := lacking(got.Get(gjson.Escape(key.String())), value); lacks {
			return "." + key.String() + path, true
		}
	}
	return "", false
}

// expectTheOldWorkToGoOn starts a fleet, which must finish what the first release left open.
func (f *fleet) expectTheOldWorkToGoOn() {
	f.t.Helper()
	t, byPrompt := f.t, map[string]queue.Run{}
	for _, run := range ask[[]queue.Run](f.home, "runs", "list") {
		firstLine, _, _ := strings.Cut(run.Job.Prompt, "\n")
		byPrompt[firstLine] = run
	}
	cards := map[string]string{}
	for _, card := range ask[[]kanban.Card](f.home, "kanban", "list") {
		cards[card.Title] = card.ID
	}
	// Receipts are dropped by their age, which no setting changes.
	const receipts = "drover:receipts:order:default"
	for _, name := range testenv.Must(f.store.Redis().ZRange(t.Context(), receipts, 0, -1).Result())(t) {
		testenv.NoError(t, f.store.Redis().Do(t.Context(), "ZADD", receipts, time.Now().UnixMicro(), name).Err())
	}
	up := f.with("DROVER_WORKER_LEASE=2s").up("--queues", "default,cron,kanban,batch,thrifty")
	for _, prompt := range []string{"Be interrupted.", "Wait for the workspace.", "Wait for tomorrow.", "Wait in the default queue."} {
		if run := f.ended(byPrompt[prompt].ID); run.State != queue.Succeeded {
			t.Errorf("%q ended as %+v", prompt, run.Outcome)
		}
	}
	f.expectFormat("2")
	if run := f.ended(byPrompt["Be interrupted."].ID); run.Takeovers != 1 || !strings.Contains(run.Output, "Shear the sheep") || !strings.Contains(run.Output, "fleece") {
		t.Errorf("the interrupted run lacks its notes or its receipt: %+v", run)
	}
	if id := f.detach("--key", "nightly", "again"); id != byPrompt["Remember."].ID {
		t.Errorf("the old key gave %s", id)
	}
	if run := f.ended(f.ok("cron", "run", "count")); strings.TrimSpace(run.Output) != "3 sheep" {
		t.Errorf("the cron job's run ended as %+v", run.Outcome)
	}

	f.awaitStatus(cards["Ready"], kanban.Done)
	f.awaitStatus(cards["Unsettled"], kanban.Blocked)
	f.ok("kanban", "unblock", cards["Ask"])
	f.awaitStatus(cards["Build"], kanban.Done)
	if content := testenv.Must(kanban.NewStore(f.store).Content(t.Context(), cards["Build"], "notes.bin"))(t); string(content) != "\x00\xff" {
		t.Errorf("the attachment is %q", content)
	}

	trial := testenv.Must(f.store.Get(t.Context(), byPrompt["Work."].ID))(t)
	if !strings.Contains(trial.Waiting, "total budget") {
		t.Errorf("the trial over its batch's budget is %+v", trial)
	}
	testenv.NoError(t, f.store.OpenAccount(t.Context(), trial.Job.Account, queue.Budget{}, queue.Usage{}))
	if run := f.ended(trial.ID); run.State != queue.Succeeded {
		t.Errorf("with no budget, the trial ended as %+v", run.Outcome)
	}
	if run := ask[queue.Run](f.home, "runs", "show", byPrompt["Stay in Europe."].ID); run.Queue != "private.eu" || run.Attempts != 0 {
		t.Errorf("the run in private.eu became %+v", run)
	}
	up.stop()
}

// data returns each key that is not about a live process, with its content.
func (f *fleet) data() map[string]string {
	ctx, client, dumps := f.t.Context(), f.store.Redis(), map[string]string{}
	for _, key := range testenv.Must(client.Keys(ctx, "drover:*").Result())(f.t) {
		if !slices.Contains([]string{"drover:format", "drover:workers", "drover:worker", "drover:sweep"}, key) {
			dumps[key] = client.Dump(ctx, key).Val()
		}
	}
	return dumps
}

func TestAStoreOfTheFirstReleaseOpensWholeWhereverItsMigrationIsKilled(t *testing.T) {
	t.Parallel()
	f := fleetOfFormat1(t)
	f.expectTheSameViews()
	f.expectFormat("1")
	before := f.data()

	// The worker is killed when Redis has acted on a request, and the reply is on its way.
	// The first finds the killed worker of the old fleet, and the second raises the format.
	for _, moment := range []struct{ reply, format string }{{"overdue", "1"}, {"*1\r\n$1\r\n2\r\n", "2"}} {
		reached, killed := make(chan struct{}, 1), make(chan struct{})
		url := redistest.Relay(t, f.redis.Addr, func(reply string) bool {
			if !strings.Contains(reply, moment.reply) {
				return true
			}
			reached <- struct{}{}
			<-killed
			return false
		})
		worker := f.with("DROVER_REDIS_URL=" + url).start("worker")
		testenv.Await(t, reached, "the migration")
		worker.kill()
		close(killed)
		f.expectFormat(moment.format)
		if !maps.Equal(f.data(), before) {
			t.Fatalf("the data has changed in format %s", moment.format)
		}
	}
	f.expectTheSameViews()
	f.expectTheOldWorkToGoOn()
}

func TestABackupOfTheFirstReleaseRestoresAndIsMigrated(t *testing.T) {
	t.Parallel()
	f := newFleet(t, afterTheUpgrade)
	f.home = f.with(keepOldData...)
	f.ok("restore", testenv.Must(filepath.Abs(format1+"/backup"))(t))
	f.expectTheSameViews()
	f.expectFormat("1")
	f.expectTheOldWorkToGoOn()
}

func TestProcessesThatWaitForTheMigrationAreReadyAndTakeNoWork(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Say("done")))
	ctx, client := t.Context(), f.store.Redis()
	testenv.NoError(t, client.Set(ctx, "drover:format", 1, 0).Err())
	testenv.NoError(t, client.Do(ctx, "ZADD", "drover:workers", "+inf", "old-1-abcd").Err())
	id := f.detach("work")

	for _, role := range []string{"worker", "scheduler"} {
		address := testenv.FreeAddr(t)
		f.with("DROVER_MONITOR_LISTEN=" + address).start(role).awaitLog("stop or upgrade the worker old-1-abcd")
		if status, body := askHTTP(t, http.DefaultClient, http.MethodGet, "http://"+address+"/readyz", "", ""); status != http.StatusOK {
			t.Errorf("the %s answers /readyz with %d: %s", role, status, body)
		}
	}
	f.start("worker").awaitLog("waiting to upgrade the store").stop().expect(0, "")
	if runs := ask[[]queue.Run](f.home, "runs", "list"); len(runs) != 1 || runs[0].Attempts != 0 {
		t.Errorf("the runs are %+v", runs)
	}
	testenv.NoError(t, client.Do(ctx, "ZADD", "drover:schedulers", "+inf", "old-2-abcd").Err())
	wantIn(t, f.run("doctor").stdout, "the first release still works on this store, so newer workers and schedulers wait")
	f.expectFormat("1")

	testenv.NoError(t, client.Del(ctx, "drover:workers", "drover:schedulers").Err())
	if run := f.ended(id); run.State != queue.Succeeded {
		t.Errorf("the run ended as %+v", run.Outcome)
	}
	f.expectFormat("2")
}
