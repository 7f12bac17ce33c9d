package kubetest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
)

// Image returns the name of an image made from this machine's files, which it imports on first use.
func (c *Cluster) Image(t testing.TB, kind dockertest.Kind) string {
	t.Helper()
	c.Start(t)
	name := "localhost:1/drover-test/" + string(kind) + ":1"
	once, _ := c.imports.LoadOrStore(name, sync.OnceValue(func() error {
		return c.importImage(name, dockertest.Rootfs(t, kind))
	}))
	testenv.NoError(t, once.(func() error)())
	return name
}

// Load gives the node the images of an archive that docker save wrote.
func (c *Cluster) Load(t testing.TB, archive io.Reader) {
	t.Helper()
	c.Start(t)
	testenv.NoError(t, c.load(archive))
}

func (c *Cluster) load(archive io.Reader) error {
	cmd := exec.Command("ctr", "--address", c.path("containerd.sock"), "--namespace", "k8s.io", "images", "import", "-")
	cmd.Stdin = archive
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("import an image: %w: %s", err, said)
	}
	return nil
}

// importImage wraps a root file system as docker save would.
func (c *Cluster) importImage(name string, rootfs []byte, entrypoint ...string) error {
	start, err := json.Marshal(struct{ Entrypoint, Env []string }{entrypoint, []string{"PATH=/usr/local/bin:/usr/bin:/bin"}})
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for file, content := range map[string][]byte{
		"layer.tar":     rootfs,
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, name),
		"config.json": fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": %s, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, start, sha256.Sum256(rootfs)),
	} {
		err = errors.Join(err, files.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: int64(len(content))}))
		_, _ = files.Write(content) // Close reports a file that is short.
	}
	if err := errors.Join(err, files.Close()); err != nil {
		return err
	}
	return c.load(&archive)
}
