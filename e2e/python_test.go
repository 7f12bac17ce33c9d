package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
)

// linesAsSteps is the model that client/python/tests/conftest.py describes.
func linesAsSteps(_ context.Context, req modeltest.Request) modeltest.Response {
	lines := strings.Split(req.Prompt(), "\n")
	if req.Step > len(lines) {
		return modeltest.Say(req.Last().Text)
	}
	switch line := lines[req.Step-1]; line[0] {
	case '=':
		return modeltest.Say(line[1:])
	case '?':
		return modeltest.Call("clarify", map[string]string{"question": line[1:]})
	default:
		return shell(line)
	}
}

func TestThePythonClientInstallsFromTheCloneAndPassesItsTests(t *testing.T) {
	t.Parallel()
	source, venv := testenv.Must(filepath.Abs("../client/python"))(t), t.TempDir()
	pip := func(args ...string) ([]byte, error) {
		return exec.CommandContext(t.Context(), filepath.Join(venv, "bin", "pip"), append([]string{"install", "-q", "--disable-pip-version-check"}, args...)...).CombinedOutput()
	}
	out, err := exec.CommandContext(t.Context(), testenv.Need(t, "python3"), "-m", "venv", venv).CombinedOutput()
	if err == nil {
		out, err = pip("-r", "../.ci/pytest.txt")
	}
	if err != nil {
		t.Logf("%v: %s", err, out)
		testenv.Lack(t, "a virtual environment with pytest from a package index")
	}
	if out, err := pip(source); err != nil {
		t.Fatalf("pip install: %v\n%s", err, out)
	}

	f := newFleet(t, linesAsSteps)
	server := f.api(f.with(needsYes).up().link())
	user := newHome(t, nil).with("DROVER_URL="+server.url, "DROVER_API_TOKEN="+server.token,
		"PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1")
	// A test that hangs prints where it is, and ends the process.
	pytest := exec.CommandContext(t.Context(), filepath.Join(venv, "bin", "pytest"), "-q", "-p", "no:cacheprovider", "--basetemp", user.path("tmp"),
		"-o", "faulthandler_timeout=180", "-o", "faulthandler_exit_on_timeout=true", filepath.Join(source, "tests"))
	pytest.Env, pytest.Dir = user.env, user.work
	out, err = pytest.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Errorf("pytest: %v", err)
	}
}
