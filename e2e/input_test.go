package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

func TestBadInputGetsOneLineAndStoresNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Always(modeltest.Say("done")))
	noModel := h.with("DROVER_MODEL=", "DROVER_BASE_URL=")
	noModel.run("run", "work").refused("DROVER_MODEL")
	noModel.run("worker").refused("DROVER_MODEL")
	for _, command := range []string{"run work", "worker", "up", "runs list"} {
		h.with("DROVER_REDIS_URL=redis://" + testenv.FreeAddr(t)).run(strings.Fields(command)...).refused("cannot reach Redis")
	}
	for command, said := range map[string]string{
		"run":                                "prompt is empty",
		"run work --toolsets termnial":       "did you mean terminal",
		"run work --backend lcoal":           "did you mean local",
		"run work --provider nope":           "unknown provider",
		"run work --profile nope":            "no such profile",
		"run work --cwd missing":             "not a folder",
		"run work --timeout soon":            "soon",
		"run work --max-steps 0":             "1 or more",
		"run work --queue a/b":               "not a valid queue name",
		"run work --image python":            "takes no image",
		"config set terminal.backend dokcer": "did you mean docker",
		"config set agent.toolsets fiel":     "did you mean file",
		"run work --detach":                  "needs a fleet",
		"run work --nope":                    "unknown flag",
		"runs show run_nope":                 "no such run",
		"runs show":                          "runs show ID",
		"runs list --state done":             "succeeded",
		"runs list --limit few":              "must be an integer",
		"runs lst":                           "did you mean list",
		"completion nope":                    "bash",
		"worker --concurrency 0":             "1 or more",
		"config get model.nam":               "model.name",
		"config set agent.max_steps few":     "few",
	} {
		h.run(strings.Fields(command)...).refused(said)
	}
	h.run("run", "- fix this").refused("put -- before it")
	long := h.command("run", "-")
	long.Stdin = strings.NewReader(strings.Repeat("x", queue.MaxPromptBytes+1))
	launch(t, long).wait().refused("over 1 MB")

	if runs := ask[[]queue.Run](h, "runs", "list"); len(runs) > 0 || len(h.model.Requests()) > 0 {
		t.Errorf("stored %+v", runs)
	}
	h.write(filepath.Join(h.dir, "config.yaml"), "agent:\n  max_steps: [1\n")
	h.run("run", "work").refused("config.yaml")
}

func TestAnUnknownCommandIsNamedWhateverFlagsFollow(t *testing.T) {
	t.Parallel()
	h := newHome(t, nil)
	const serve = `unknown command "serve": did you mean server?`
	for command, said := range map[string]string{
		"serve --listen X":         serve,
		"--json serve -x":          serve,
		"serve --help":             serve,
		"serve --version":          serve,
		"runs lst --state failed":  `unknown command "lst": did you mean list?`,
		"completion bsh --no-such": `unknown command "bsh": did you mean bash?`,
		"runs --state":             "unknown flag: --state",
	} {
		h.run(strings.Fields(command)...).refused(said)
	}
}

func TestSettingsAreStoredShownAndUsed(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Always(modeltest.Say("done"))).with("DROVER_MODEL=")
	h.write(filepath.Join(h.dir, "config.yaml"), "\ufeffagent:\r\n  max_step: 3\r\n")
	h.run("config", "set", "model.name", "from-file").expect(0, "agent.max_steps")
	h.ok("config", "set", "model.api_key", "n0t-for-the-screen")
	if shown := h.ok("config", "show"); !strings.Contains(shown, "from-file") || strings.Contains(shown, "n0t-for-the-screen") {
		t.Errorf("shows %s", shown)
	}
	for want, run := range map[string]func() string{
		"from-file": func() string { return h.ok("run", "work") },
		"from-env":  func() string { return h.with("DROVER_MODEL=from-env").ok("run", "work") },
		"from-flag": func() string { return h.with("DROVER_MODEL=from-env").ok("run", "work", "--model", "from-flag") },
	} {
		if answer := run(); answer != "done" || h.model.Last().Model != want {
			t.Errorf("answered %q with the model %s, want %s", answer, h.model.Last().Model, want)
		}
	}
}

func TestAPromptFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Always(modeltest.Say("done")))
	for _, saved := range []string{"a\nb", "\ufeffa\r\nb", "\xff\xfea\x00\r\x00\n\x00b\x00"} {
		cmd := h.command("run")
		cmd.Stdin = strings.NewReader(saved)
		if launch(t, cmd).wait().expect(0, ""); h.model.Last().Prompt() != "a\nb" {
			t.Errorf("%q reads as %q", saved, h.model.Last().Prompt())
		}
	}
}
