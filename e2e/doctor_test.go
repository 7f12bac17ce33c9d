package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv/verceltest"
)

// expectFindings runs the doctor. Each wanted finding is "status check: part of its detail or its fix".
func (h *home) expectFindings(status int, wanted ...string) {
	h.t.Helper()
	said := h.run("doctor", "--json").expect(status, "").stdout
	report := decode[struct {
		Findings []struct{ Check, Status, Detail, Mend string }
	}](h.t, said)
	for _, want := range wanted {
		head, part, _ := strings.Cut(want, ": ")
		seen := false
		for _, f := range report.Findings {
			if f.Status != "ok" && f.Mend == "" {
				h.t.Errorf("%+v names no fix", f)
			}
			seen = seen || f.Status+" "+f.Check == head && strings.Contains(f.Detail+f.Mend, part)
		}
		if !seen {
			h.t.Errorf("no finding %q in %s", want, said)
		}
	}
}

func TestDoctorPassesAHealthyFleetWithTwoModelCalls(t *testing.T) {
	t.Parallel()
	h := newHome(t, modeltest.Always(modeltest.Say("OK")))
	h.up()
	h.expectFindings(0, "ok settings: known", "ok redis: answers", "ok model: answered", "ok local: ready", "ok shell: no start-up file",
		"ok fleet: 1 worker", "ok fleet: 1 scheduler", "warning docker: no-docker.sock", "warning docker: its address in DOCKER_HOST")
	h.expectSteps(1, 1)
}

func TestDoctorNamesEachFaultWithItsFix(t *testing.T) {
	t.Parallel()
	f := newFleet(t, modeltest.Always(modeltest.Fail(http.StatusUnauthorized, "no")), "--maxmemory-policy", "allkeys-lru")
	f.detach("--queue", "gpu", "work")
	f.write(filepath.Join(f.dir, "config.yaml"), "worker:\n  concurency: 3\n")
	f.write(filepath.Join(f.root, ".bashrc"), "echo Welcome\nread answer\nexec tmux attach\nsleep 600\n")
	account := verceltest.Start(t)
	f.with(append(account.Env(), "TERMINAL_BACKEND=vercel_sandbox", "TERMINAL_CONTAINER_DISK=1000")...).expectFindings(1,
		"warning settings: worker.concurrency", "warning redis: noeviction", "failed model: DROVER_API_KEY", "failed vercel_sandbox: container_disk",
		"failed fleet: --queues gpu", "warning fleet: no scheduler", "warning shell: takes over 2s, prints, reads input, attaches tmux", "warning shell: case $- in")
	if f.runs("sleep 600") || len(account.Billable()) > 0 {
		t.Errorf("the doctor left %v and %v", f.processes(), account.Billable())
	}
	f.with("TERMINAL_BACKEND=daytona").expectFindings(1, "failed daytona: the credentials of an account")
	f.with("DROVER_REPOS_CREDENTIALS_OWN_PREFIX=git@example.com:team", "DROVER_REPOS_CREDENTIALS_OWN_SSH_KEY=/no/key").expectFindings(1, "failed repos: /no/key")
	f.redis.Kill()
	f.write(filepath.Join(f.root, ".bashrc"), "case $- in *i*) ;; *) return ;; esac\necho Welcome\n")
	f.with(account.Env()...).expectFindings(1, "failed redis: cannot reach", "ok vercel_sandbox: ready", "ok shell: no start-up file")
}
