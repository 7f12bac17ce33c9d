package kubernetes_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/kubetest"
)

var cluster kubetest.Cluster

func TestMain(m *testing.M) {
	defer cluster.Stop()
	m.Run()
}

// newBackend fills in the access, and an image with bash.
func newBackend(t *testing.T, access kubetest.Access, cfg kubernetes.Config) *kubernetes.Backend {
	t.Helper()
	cfg.Kubeconfigs, cfg.Image = []string{access.Kubeconfig}, cluster.Image(t, dockertest.Bash)
	if cfg.NodeWait == 0 {
		cfg.NodeWait = testenv.Patience
	}
	backend := kubernetes.New(cfg)
	t.Cleanup(func() { _ = backend.Close() })
	return backend
}

func newSpec() backends.Spec { return backends.Spec{Store: rand.Text(), Run: "run", Attempt: 1} }

// A box is an open sandbox.
type box struct {
	*backends.Session
	t *testing.T
}

// open leaves the pod to its namespace's clean-up.
func open(t *testing.T, backend backends.Backend, spec backends.Spec) box {
	t.Helper()
	session := testenv.Must(backends.Open(t.Context(), backend, spec))(t)
	t.Cleanup(session.Detach)
	return box{session, t}
}

func (b box) pod() string { return string(b.Handle()) }

func (b box) try(script string) (backends.Result, error) {
	ctx, cancel := context.WithTimeout(b.t.Context(), 3*time.Minute)
	defer cancel()
	return b.Shell("").Run(ctx, backends.Command{Script: script})
}

// expect compares words, whatever space is between them.
func (b box) expect(script, want string) {
	b.t.Helper()
	if got := testenv.Must(b.try(script))(b.t).Output; strings.Join(strings.Fields(got), " ") != want {
		b.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func expectError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	testenv.NoError(t, os.WriteFile(file, []byte(content), 0o700))
	return file
}
