package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// The value has the shape of no known key, so only the settings make it a secret.
const npmToken = "plain-words-" + "for-npm"

// countToken prints the length of the secret, which shows that a command has it.
const countToken = `echo "has ${#Npm_Token}"`

// withNpmToken gives a host the secret, for the profile publisher.
func (h *home) withNpmToken() *home {
	h.t.Helper()
	h.write(filepath.Join(h.dir, "config.yaml"), "secrets:\n  Npm_Token:\n    value: ${NPM_VALUE}\n    profiles: [Publisher]\n")
	return h.with("NPM_VALUE="+npmToken, "DROVER_LOG_LEVEL=debug")
}

// storedText returns all that Redis and the blobs in a folder hold, with nothing compressed.
func (f *fleet) storedText(blobs string) string {
	f.t.Helper()
	var all strings.Builder
	ctx, redis := f.t.Context(), f.store.Redis()
	testenv.NoError(f.t, redis.ConfigSet(ctx, "rdbcompression", "no").Err())
	for _, key := range redis.Keys(ctx, "*").Val() {
		all.WriteString(key + redis.Dump(ctx, key).Val())
	}
	decoder := testenv.Must(zstd.NewReader(nil))(f.t)
	defer decoder.Close()
	testenv.NoError(f.t, filepath.WalkDir(blobs, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		unpacked, _ := decoder.DecodeAll(data, nil)
		all.Write(append(data, unpacked...))
		return err
	}))
	return all.String()
}

func TestASecretFollowsItsRunToAnotherHostAndIsStoredNowhere(t *testing.T) {
	steps := modeltest.Steps(
		shell(countToken+`; env; echo "$Npm_Token" > .npmrc; echo "stored $((6 * 7))" > notes; export COPY="$Npm_Token"`),
		shell("sleep 600"),
		shell(countToken),
		modeltest.Say("done"),
	)
	onTwoHosts(t, steps, func(f *fleet, a, b *home) {
		blobs := filepath.Join(f.root, "blobs")
		f.ok("blobs", "move", "file://"+blobs)
		f.ok("profile", "create", "publisher")
		first := a.withNpmToken().worker()
		id := f.detach("publish", "--profile", "publisher", "--secret", "Npm_Token", "--check", countToken+`; echo "$Npm_Token"`)
		f.awaitCalls(id, 2)
		places := map[string]string{"the store during the run": f.storedText(blobs), "a command line": fmt.Sprint(f.processes())}
		if slices.Contains(f.env, "TERMINAL_BACKEND=docker") {
			container := f.awaitInContainer("sleep 600")
			places["a container's command line"] = fmt.Sprint(testenv.Must(engine.Client(f.t).ContainerTop(f.t.Context(), container, nil))(f.t))
		}
		first.kill()
		testenv.NoError(f.t, os.RemoveAll(a.dir))
		second := b.withNpmToken().worker()

		run := f.ended(id)
		expectEnding(f.t, run, "", "done")
		has, results := fmt.Sprint("has ", len(npmToken)), f.model.Last().Results()
		wantIn(f.t, results[0], has, "Npm_Token=[redacted-by-drover]")
		wantIn(f.t, results[2], has)
		wantIn(f.t, run.Check.Output, has, "[redacted-by-drover]")

		places["the transcript"], places["the requests"] = f.ok("runs", "logs", id, "--json"), string(f.model.Last().Body)
		places["the logs"], places["the store"] = first.wait().stderr+second.stop().stderr, f.storedText(blobs)
		// The search sees into the layers and the journal.
		wantIn(f.t, places["the store"], "stored 42", has)
		for place, text := range places {
			if strings.Contains(text, npmToken) {
				f.t.Errorf("the secret is in %s", place)
			}
		}
	})
}

func TestASecretReachesChildrenProcessesAndCodeOfTheJobsThatMayHaveIt(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if req.Prompt() != "publish" {
			return commandsInTurn(ctx, req)
		}
		return modeltest.Steps(
			modeltest.Call("delegate_task", map[string]string{"goal": countToken}),
			modeltest.Call("execute_code", map[string]string{"code": `import os; print("has", len(os.environ["Npm_Token"]))`}),
			modeltest.Call("terminal", map[string]any{"command": countToken + " > half; mv half background", "background": true}),
			shell("until [ -e background ]; do sleep 0.05; done; cat background"),
			modeltest.Say("done"),
		)(ctx, req)
	})
	api := f.api(f.withNpmToken().up().link())
	f.ok("profile", "create", "publisher")
	f.run("run", "publish", "--secret", "Npm_Token").expect(1, "the profile default may not use the secret Npm_Token")
	f.run("run", "publish", "--secret", "OTHER", "--profile", "publisher").expect(1, "set secrets.other.value")
	f.expectSteps()

	body := `{"prompt": "publish", "profile": "publisher", "secret": "Npm_Token", "toolsets": "terminal,delegation,code_execution"}`
	expectEnding(t, f.ended(decode[queue.Run](t, api.send(201, "POST /v1/runs", body)).ID), "", "done")
	for _, call := range []int{0, 1, 3} {
		wantIn(t, f.model.Last().Results()[call], fmt.Sprint("has ", len(npmToken)))
	}
	wantIn(t, f.ok("run", countToken+`; echo "and ${#NPM_VALUE}"`, "--profile", "publisher"), "has 0", "and 0")
}
