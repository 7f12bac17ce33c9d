package fleet_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/drover-fleet/drover/client"
	"github.com/drover-fleet/drover/internal/api/warning"
	"github.com/drover-fleet/drover/internal/deliver"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/monitor"
	"github.com/drover-fleet/drover/internal/server"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/kanban"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/tools"
	"github.com/drover-fleet/drover/tools/memory"
)

const (
	token  = "a-token-for-the-tests"
	secret = "a-secret-from-the-settings"
)

// fixture is one implementation on a store of its own, with no worker.
type fixture struct {
	*testing.T
	fleet.Fleet
	ctx   context.Context
	store *queue.Store

	mu       sync.Mutex
	warnings []string
}

// onBoth runs a test on the stores, and through a real server and client.
func onBoth(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for _, name := range []string{"stores", "http"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			if name == "http" {
				f.Fleet = f.behindAServer()
			}
			test(f)
		})
	}
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, store: testenv.Must(queue.Open(t.Context(), queue.Config{URL: testenv.AnyRedis(t)}, zap.NewNop()))(t)}
	t.Cleanup(func() { _ = f.store.Close() })
	f.ctx = warning.To(t.Context(), f.noteWarning)
	f.Fleet = fleet.NewLocal(f.store, fleet.Config{
		Toolsets: func() (fleet.Toolsets, error) {
			return tools.NewRegistry(tools.Toolset{Name: "terminal"}, tools.Toolset{Name: "file"})
		},
		Backends: []string{"docker", "local"}, Providers: []string{"openai"}, Targets: deliver.Targets{"ops": {}},
		User: "api", Board: "default", Memory: memory.Limits{Notes: 50, User: 50}, Retention: time.Hour, Secrets: func() []string { return []string{secret} },
		WebhookSecret: func(variable string) string { return map[string]string{"WEBHOOK_SECRET": secret}[variable] },
	})
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) behindAServer() fleet.Fleet {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(f)
	running := server.Start(listener, f.Fleet, server.Config{Token: token, Monitor: monitor.New(f.store), Redis: f.store.Redis()}, zap.NewNop())
	f.Cleanup(func() { running.Shutdown(context.Background()) })
	remote := testenv.Must(client.New(client.Config{URL: "http://" + listener.Addr().String(), Token: token, OnWarning: f.noteWarning}))(f)
	f.Cleanup(remote.Close)
	return remote
}

func (f *fixture) noteWarning(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.warnings = append(f.warnings, text)
}

// refused checks the code and the words of the error that is a call's last result.
func (f *fixture) refused(code client.Code, said string) func(results ...any) {
	return func(results ...any) {
		f.Helper()
		err, _ := results[len(results)-1].(error)
		if err == nil || client.AsError(err).Code != code || !strings.Contains(err.Error(), said) {
			f.Errorf("got %v, want %s and %q", err, code, said)
		}
	}
}

// same compares as JSON, which is the form in which both implementations must agree.
func (f *fixture) same(got, want any) {
	f.Helper()
	if got, want := testenv.Must(json.Marshal(got))(f), testenv.Must(json.Marshal(want))(f); !bytes.Equal(got, want) {
		f.Errorf("got  %s\nwant %s", got, want)
	}
}

func (f *fixture) submit(prompt string) queue.Run {
	f.Helper()
	return testenv.Must(f.SubmitRun(f.ctx, client.RunRequest{Prompt: prompt}))(f)
}

func (f *fixture) card(in client.CardRequest) kanban.Card {
	f.Helper()
	return testenv.Must(f.CreateCard(f.ctx, in))(f)
}

// take has a consumer hold the next run, in a worker's place.
func (f *fixture) take() *queue.Lease {
	f.Helper()
	leases := make(chan *queue.Lease, 1)
	serves := queue.ConsumerConfig{Concurrency: 1, Queues: map[string]int{queue.DefaultQueue: 1}}
	consumer := testenv.Must(f.store.Consume(f.ctx, serves, func(l *queue.Lease) {
		leases <- l
		<-f.ctx.Done()
	}))(f)
	f.Cleanup(consumer.Close)
	return testenv.Await(f.T, leases, "a lease")
}

func skillNamed(name, text string) client.SkillFolder {
	return client.SkillFolder{Files: map[string]client.SkillFile{
		client.SkillMainFile: {Content: []byte("---\nname: " + name + "\ndescription: For a test.\n---\n" + text)},
		"scripts/run.sh":     {Content: []byte{0xff, 0, '\n'}, Executable: true},
	}}
}
