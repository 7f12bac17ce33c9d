// Package kubetest gives tests a real Kubernetes cluster of one node. It never uses a cluster that it did not start.
//
//	var cluster kubetest.Cluster
//
//	func TestMain(m *testing.M) {
//		defer cluster.Stop()
//		m.Run()
//	}
//
// A cluster has its own cgroups and its own network, mount and PID namespaces, so several can run at once.
// No route leads out of it: images are imported, and tests reach it through relays on loopback.
package kubetest

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/netns"
)

const (
	// Node is the name of the one node.
	Node = "node"
	// gateway is the node's address, and apiAddress the API server's, both inside the cluster's network.
	gateway, apiAddress = "10.244.0.1", "127.0.0.1:6443"
	// startPatience allows for six servers that start on a loaded machine.
	startPatience = 5 * testenv.Patience
)

var (
	//go:embed keep.sh
	keepScript string
	//go:embed node.sh
	nodeScript string
)

// Cluster starts on first use. The zero value is ready.
type Cluster struct {
	// Services also runs kube-proxy and CoreDNS, which only pods that talk to each other need.
	Services bool

	starting sync.Once
	failure  error
	stop     func()

	dir, token string
	// cert is the API server's, and its own authority.
	cert, key []byte
	network   netns.Namespace
	admin     *http.Client
	imports   sync.Map // of an image's name to a func() error
}

// Need skips the test, or fails it in CI, if this machine cannot run a cluster.
func Need(t testing.TB) {
	t.Helper()
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "containerd", "ctr", "ip", "/usr/lib/cni/bridge"} {
		testenv.Need(t, program)
	}
	if os.Geteuid() != 0 {
		testenv.Lack(t, "root, to start a Kubernetes node")
	}
}

// Start starts the cluster unless it runs already, and returns its folder, whose name is also that of its cgroups.
func (c *Cluster) Start(t testing.TB) string {
	t.Helper()
	Need(t)
	if c.Services {
		for _, program := range []string{"kube-proxy", "coredns", "iptables"} {
			testenv.Need(t, program)
		}
	}
	c.starting.Do(func() {
		c.failure = errors.New("another test failed to start the cluster")
		c.failure = c.start(dockertest.Rootfs(t, dockertest.Busybox))
	})
	if c.failure != nil {
		t.Fatal(c.failure)
	}
	return c.dir
}

// Stop ends the cluster, if it was started, and removes its files and cgroups.
func (c *Cluster) Stop() {
	if c.stop != nil {
		c.stop()
	}
}

func (c *Cluster) start(busybox []byte) error {
	if err := c.launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startPatience)
	defer cancel()
	for _, step := range []struct {
		what string
		done func() bool
	}{
		{"its namespaces", func() bool {
			pid, _ := os.ReadFile(c.path("pid"))
			c.network = netns.Namespace("/proc/" + strings.TrimSpace(string(pid)) + "/ns/net")
			return len(pid) > 0 && c.has("isolated")
		}},
		{"containerd", func() bool {
			return c.has("containerd.sock") && c.importImage("localhost:1/pause:1", busybox, "sh", "-c", "trap exit TERM; sleep 1000d & wait") == nil
		}},
		{"the API server", func() bool {
			status, _ := c.request(ctx, http.MethodGet, "/readyz", "")
			return status == http.StatusOK && os.WriteFile(c.path("api-ready"), nil, 0o600) == nil
		}},
		{"the node", func() bool {
			_, node := c.request(ctx, http.MethodGet, "/api/v1/nodes/"+Node, "")
			return gjson.Get(node, `status.conditions.#(type=="Ready").status`).String() == "True" && !gjson.Get(node, "spec.taints").Exists()
		}},
	} {
		for !step.done() {
			if ctx.Err() != nil || c.has("failed") {
				return fmt.Errorf("the cluster did not get as far as %s:\n%s", step.what, c.logs())
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
	return nil
}

func (c *Cluster) launch() (err error) {
	c.token = rand.Text()
	if c.cert, c.key, err = newCertificate(); err != nil {
		return err
	}
	c.admin = c.newAdminClient()
	// The path must be short, since the folder holds sockets.
	if c.dir, err = os.MkdirTemp("/tmp", "drover-k"); err != nil {
		return err
	}
	err = os.Mkdir(c.path("logs"), 0o700)
	for name, content := range map[string]string{
		"node.sh": nodeScript, "cert.pem": string(c.cert), "key.pem": string(c.key),
		"tokens.csv": c.token + ",admin,admin,system:masters\n", "kubeconfig": c.kubeconfig(apiAddress, "default", c.token),
	} {
		err = errors.Join(err, os.WriteFile(c.path(name), []byte(content), 0o600))
	}
	cmd := exec.Command("bash", "-c", `exec >"$1/logs/scripts" 2>&1`+"\n"+keepScript, "keep", c.dir, strconv.FormatBool(c.Services))
	// In a session of its own, it can still clean up when the test's whole process group is killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, pipeErr := cmd.StdinPipe()
	if err = errors.Join(err, pipeErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(c.dir))
	}
	c.stop = sync.OnceFunc(func() {
		c.admin.CloseIdleConnections()
		_ = input.Close()
		_ = cmd.Wait()
	})
	return nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) has(name string) bool {
	_, err := os.Stat(c.path(name))
	return err == nil
}

// logs returns the end of each server's log.
func (c *Cluster) logs() string {
	files, _ := filepath.Glob(c.path("logs/*"))
	ends, _ := exec.Command("tail", append([]string{"-n", "12"}, files...)...).CombinedOutput()
	return string(ends)
}
