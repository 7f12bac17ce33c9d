package kubetest_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/kubetest"
)

const victim = "KUBETEST_VICTIM"

// runAPod says where its cluster is once a pod runs there, and waits to be killed.
func runAPod(t *testing.T) {
	var cluster kubetest.Cluster
	pods := "/api/v1/namespaces/" + cluster.Namespace(t).Name + "/pods"
	cluster.Do(t, http.MethodPost, pods, `metadata: {name: idle}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - {name: idle, image: "`+cluster.Image(t, dockertest.Busybox)+`", command: [sleep, 1d], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}`)
	testenv.Eventually(t, "the pod runs", func() bool {
		return cluster.Do(t, http.MethodGet, pods+"/idle", "").Get("status.phase").String() == "Running"
	})
	fmt.Println(cluster.Start(t))
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestAKilledTestLeavesNothingOfItsCluster(t *testing.T) {
	if os.Getenv(victim) != "" {
		runAPod(t)
		return
	}
	kubetest.Need(t)
	cmd := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), victim+"=1", "TMPDIR="+t.TempDir()), &syscall.SysProcAttr{Setpgid: true}
	defer testenv.Must(cmd.StdinPipe())(t).Close()
	output := bufio.NewReader(testenv.Must(cmd.StdoutPipe())(t))
	testenv.NoError(t, cmd.Start())
	line, _ := output.ReadString('\n')
	dir := strings.TrimSpace(line)
	if !filepath.IsAbs(dir) {
		rest, _ := output.ReadString(0)
		t.Fatal(line, rest, cmd.Wait())
	}
	network := testenv.Must(os.Readlink("/proc/" + strings.TrimSpace(string(testenv.Must(os.ReadFile(dir+"/pid"))(t))) + "/ns/net"))(t)
	// A cgroup can be removed only when its processes have ended, so that covers the pod's.
	remains := func() (cgroups, processes []string) {
		for _, pattern := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/*/"} {
			cgroups = append(cgroups, testenv.Must(filepath.Glob(pattern+filepath.Base(dir)))(t)...)
		}
		for _, link := range testenv.Must(filepath.Glob("/proc/[0-9]*/ns/net"))(t) {
			if target, _ := os.Readlink(link); target == network {
				processes = append(processes, link)
			}
		}
		return cgroups, processes
	}
	if cgroups, processes := remains(); len(cgroups) == 0 || len(processes) < 6 {
		t.Errorf("the running cluster has the cgroups %q and the processes %q", cgroups, processes)
	}

	testenv.NoError(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
	_ = cmd.Wait()
	testenv.Eventually(t, "the cluster's folder is gone", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
	if cgroups, processes := remains(); len(cgroups)+len(processes) > 0 {
		t.Errorf("left behind: %q and %q", cgroups, processes)
	}
}
