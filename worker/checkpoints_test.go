package worker

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/drover-fleet/drover/blob"
	"github.com/drover-fleet/drover/blob/folder"
	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/transcript"
)

// stallingBlobs is a folder whose next write, once armed, lasts until it is cancelled.
type stallingBlobs struct {
	blob.Store
	armed, stalled atomic.Bool
}

func (s *stallingBlobs) Put(ctx context.Context, name string, content io.Reader) error {
	if !s.armed.Swap(false) {
		return s.Store.Put(ctx, name, content)
	}
	s.stalled.Store(true)
	<-ctx.Done()
	return ctx.Err()
}

// serve gives the fleet a new store, with these blobs.
func (s *stallingBlobs) serve(f *fleet) {
	s.Store = folder.New(f.t.TempDir())
	testenv.NoError(f.t, f.store.Close())
	blobs := &queue.BlobConfig{URL: "stalling://blobs", Open: func(string) (blob.Store, error) { return s, nil }}
	f.store = testenv.Must(queue.Open(f.t.Context(), queue.Config{URL: testenv.AnyRedis(f.t), Blobs: blobs}, zap.NewNop()))(f.t)
	testenv.Must(f.store.Blobs().Move(f.t.Context(), queue.BlobMove{URL: blobs.URL}))(f.t)
}

// cutOff ends a drain's time during the write that stalls. It leaves out the deadline on the last writes, which a slow machine would miss.
func (s *stallingBlobs) cutOff(t *testing.T, w *Worker) {
	testenv.Eventually(t, "a checkpoint stalls", s.stalled.Load)
	w.consumer.Stop()
	w.stopWorking(errStopped)
	_ = w.Drain(t.Context()) // Its error only counts the runs that were interrupted.
}

var backgroundSleep = modeltest.Call("terminal", map[string]any{"command": "exec sleep 600", "background": true})

func TestNoCheckpointInTheBackgroundFollowsTheLast(t *testing.T) {
	f := newFleet(t, modeltest.Steps(backgroundSleep, shell("export MODE=fast; echo x >>lines"), modeltest.Say("done")))
	f.start().backgroundInterval = time.Microsecond
	for range 8 {
		run := f.wait(f.submit(queue.Job{Workspace: "w"}))
		expectSuccess(t, run, "done")
		var last *transcript.Checkpoint
		for _, e := range f.events(run.ID, transcript.KindCheckpoint) {
			last = cmp.Or(e.Checkpoint, last)
		}
		if run.Warning != "" || last.Variables["MODE"] != "fast" || len(last.Processes) != 1 {
			t.Fatalf("got the warning %q and the last checkpoint %+v", run.Warning, last)
		}
	}
}

func TestACheckpointThatADrainCutsOffIsTakenByTheNextWorker(t *testing.T) {
	var blobs stallingBlobs
	f := newFleet(t, modeltest.Steps(shell("echo work >f"), shell("true"), modeltest.Say("done")))
	blobs.serve(f)
	blobs.armed.Store(true)
	first, id := f.start(), f.submit(queue.Job{})
	blobs.cutOff(t, first)
	f.start()
	run, files := f.wait(id), 0
	expectSuccess(t, run, "done")
	for _, e := range f.events(id, transcript.KindCheckpoint) {
		if e.Checkpoint != nil {
			files = e.Checkpoint.Files
		}
	}
	if run.Warning != "" || run.Attempts != 2 || files != 1 {
		t.Errorf("got %d files and %+v", files, run)
	}
}

func TestAnEndedRunWhoseLastCheckpointADrainCutsOffSaysSo(t *testing.T) {
	var blobs stallingBlobs
	var dir atomic.Value
	// No checkpoint follows a tool that only reads, so the next is the last.
	write := tools.New(tools.Spec{Name: "write_unseen", Kind: tools.ReadOnly}, func(context.Context, *tools.Call, struct{}) (struct{}, error) {
		blobs.armed.Store(true)
		return struct{}{}, os.WriteFile(filepath.Join(dir.Load().(string), "late"), []byte("work"), 0o600)
	})
	f := newFleet(t, func(ctx context.Context, r modeltest.Request) modeltest.Response {
		if r.Step == 3 {
			dir.Store(gjson.Get(r.Results()[1], "output").Str)
		}
		return modeltest.Steps(backgroundSleep, shell("pwd"), modeltest.Call("write_unseen", struct{}{}), modeltest.Say("done"))(ctx, r)
	}, write)
	blobs.serve(f)
	w, id := f.start(), f.submit(queue.Job{})
	blobs.cutOff(t, w)
	expectIn(t, f.wait(id).Warning, "a checkpoint failed", "the worker was stopped")
}
