package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

var (
	fuzzSeed     = flag.Int("openapi.seed", 1, "the seed of Schemathesis")
	fuzzExamples = flag.Int("openapi.examples", 10, "how many random requests it sends to each operation")
)

const webhookSecret = "WEBHOOK_SECRET=the-secret-of-this-test"

// storeSomeOfEverything has a fleet do some work, stops it, and returns the ids and names that e2e/fuzz/hooks.py uses.
func (f *fleet) storeSomeOfEverything() map[string][]string {
	up := f.with(needsYes, webhookSecret).up()
	server := f.api(up.link())
	create := func(path, body string) string {
		return decode[struct{ ID string }](f.t, server.send(201, "POST "+path, body)).ID
	}
	stored := map[string][]string{
		"profiles": {"writer", "spare"}, "skills": {"greet", "spare"}, "memory": {"memory", "user"}, "boards": {"default"},
		"attachments": {"a.txt", "spare.txt"}, "workspaces": {"spare"}, "assets": {"theme.css"},
		"webhooks": {"issues", "spare"}, "tokens": {"spare"},
	}
	for _, name := range stored["profiles"] {
		f.ok("profile", "create", name)
	}
	f.ok("tokens", "create", "spare", "--role", "viewer")
	for _, name := range stored["webhooks"] {
		server.send(200, "POST /v1/webhooks", `{"name": "`+name+`", "prompt": "Look at {a.b}"}`)
	}
	for _, name := range stored["skills"] {
		f.ok("skills", "add", "--profile", "writer", filepath.Dir(f.write(name+"/SKILL.md", "---\nname: "+name+"\ndescription: Greets.\n---\nSay hello.\n")))
	}
	for _, args := range [][]string{
		{"echo one > file\n=done", "--check", "true", "--workspace", "spare"},
		{"=[FAILED] no way", "--profile", "writer"},
		{`={"a": [1, null]}`, "--output-schema", f.write("schema.json", `{"type": "object"}`)},
	} {
		stored["runs"] = append(stored["runs"], f.ended(f.detach(args...)).ID)
	}
	for _, prompt := range []string{"echo deploy", "echo deploy", "?Why"} {
		id := f.detach(prompt, "--ask")
		f.awaitQuestion(id)
		stored["runs"] = append(stored["runs"], id)
	}
	for range 2 {
		stored["cron"] = append(stored["cron"], create("/v1/cron", `{"schedule": "every 24h", "prompt": "=done"}`))
	}
	server.send(200, "POST /v1/cron/"+stored["cron"][0]+"/run", "")
	rows := f.write("rows.jsonl", `{"id": "a", "prompt": "=4", "target": "4"}`+"\n"+`{"id": "b", "prompt": "=5"}`)
	batch := f.ok("batch", "run", rows, "--out", "out", "--detach")
	f.run("batch", "attach", batch, "--out", "out")
	stored["batches"] = []string{batch}
	for i := range 6 {
		id := create("/v1/cards", `{"title": "A card", "assignee": "writer", "triage": `+strconv.FormatBool(i%2 == 1)+`}`)
		for _, name := range stored["attachments"] {
			server.send(200, "POST /v1/cards/"+id+"/attachments", `{"filename": "`+name+`", "content_base64": "aGk="}`)
		}
		stored["cards"] = append(stored["cards"], id)
	}
	testenv.Eventually(f.t, "the first card is done", func() bool {
		return strings.Contains(server.send(200, "GET /v1/cards/"+stored["cards"][0], ""), `"status":"done"`)
	})
	stored["parents"] = stored["cards"]
	up.stop()
	return stored
}

func TestSchemathesisFindsNoServerErrorAndNoReplyThatDepartsFromTheDocument(t *testing.T) {
	t.Parallel()
	schemathesis := testenv.Need(t, "schemathesis")
	f := newFleet(t, func(ctx context.Context, req modeltest.Request) modeltest.Response {
		if slices.Contains(req.ToolNames(), "kanban_complete") {
			return modeltest.Call("kanban_complete", `{"summary": "done", "metadata": {"a": [1]}}`)
		}
		return linesAsSteps(ctx, req)
	})
	const token = "the-token-of-this-test"
	stored := f.storeSomeOfEverything()

	// No worker or scheduler is left to act on what is submitted. Schemathesis sends no telemetry, and
	// a request of either process for another host would go to a proxy that is not there.
	nowhere, address := "http://"+testenv.FreeAddr(t), testenv.FreeAddr(t)
	closed := f.with("HTTP_PROXY="+nowhere, "HTTPS_PROXY="+nowhere, "NO_PROXY=127.0.0.1", "DROVER_API_TOKEN="+token, webhookSecret)
	server := closed.with("DROVER_LISTEN=" + address).start("server").awaitLog(address)
	settings, seed := testenv.Must(filepath.Abs("fuzz"))(t), strconv.Itoa(*fuzzSeed)
	env := closed.with("DROVER_URL=http://"+address, "SCHEMATHESIS_HOOKS="+filepath.Join(settings, "hooks.py"),
		"FUZZ_STORED="+string(testenv.Must(json.Marshal(stored))(t)), "FUZZ_SEED="+seed, "PYTHONDONTWRITEBYTECODE=1", "PYTHONHASHSEED=0").env
	// The second pass reads what the first has stored.
	for _, pass := range [][]string{{"--phases", "coverage,fuzzing"}, {"--phases", "fuzzing", "--include-method", "GET", "--mode", "positive"}} {
		fuzzer := exec.CommandContext(t.Context(), schemathesis, append([]string{
			"--config-file", filepath.Join(settings, "schemathesis.toml"), "--no-color", "run", "http://" + address + "/openapi.json",
			"--header", "Authorization: Bearer " + token, "--seed", seed, "--max-examples", strconv.Itoa(*fuzzExamples),
		}, pass...)...)
		fuzzer.Dir, fuzzer.Env = f.work, env
		out, err := fuzzer.CombinedOutput()
		t.Logf("%s", out)
		if err != nil {
			t.Errorf("schemathesis: %v", err)
		}
	}
	if log := server.stderr.String(); strings.Contains(log, "panic") {
		t.Errorf("the server has logged %s", log)
	}

	// Refusals alone would show little.
	succeeded := map[string]bool{}
	for line := range strings.Lines(f.read("answers.txt")) {
		words := strings.Fields(line)
		if operation := words[0] + " " + words[1]; words[2] != "405" {
			succeeded[operation] = succeeded[operation] || words[2][0] == '2'
		}
	}
	refused := slices.DeleteFunc(slices.Sorted(maps.Keys(succeeded)), func(operation string) bool { return succeeded[operation] })
	t.Logf("%d of %d operations only refused:\n%s", len(refused), len(succeeded), strings.Join(refused, "\n"))
	if len(succeeded) == 0 || len(refused)*5 > len(succeeded) {
		t.Error("too few requests reached what is stored")
	}
}
