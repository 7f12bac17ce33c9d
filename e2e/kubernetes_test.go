package e2e

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/kubetest"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// A podFleet runs its jobs in pods, in a namespace of its own. Its model runs each line of a prompt.
type podFleet struct {
	*fleet
	ns *kubetest.Namespace
}

// These tests share a cluster, which is stopped after them since it is costly even when idle.
func TestKubernetes(t *testing.T) {
	t.Parallel()
	var nodes kubetest.Cluster
	t.Cleanup(nodes.Stop)
	image := nodes.Image(t, dockertest.Bash)
	for name, test := range map[string]func(podFleet){
		"RunGoesOnInItsPodAfterKill9":              goesOnInItsPod,
		"DeletedOrEvictedPodIsReplaced":            replacesALostPod,
		"FullQuotaParksTheRun":                     parksForAQuota,
		"NoRoomParksAndABadImageFails":             parksForANodeAndFailsForAnImage,
		"UnreachableServerFailsNoRun":              waitsForTheAPIServer,
		"OnlyThePodsOfEndedRunsAreSwept":           sweepsEndedRunsPods,
		"NamedWorkspaceFollowsAsACheckpoint":       keepsAWorkspaceAcrossPods,
		"DoctorNamesAMissingPermissionAndTheCause": doctorsTheCluster,
		"HarnessResumesInANewPod":                  func(f podFleet) { resumesAHarness(f, nodes.Image(f.t, dockertest.Python)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := podFleet{newFleet(t, commandsInTurn), nodes.Namespace(t)}
			f.home = f.with("TERMINAL_BACKEND=kubernetes", "KUBECONFIG="+f.ns.Kubeconfig, "TERMINAL_KUBERNETES_IMAGE="+image, "DROVER_WORKER_LEASE=3s")
			test(f)
		})
	}
}

// awaitPod waits until a run has started that many calls and has a sandbox, and returns the latest.
func (f podFleet) awaitPod(id string, calls int) (pod string) {
	f.t.Helper()
	f.awaitCalls(id, calls)
	testenv.Eventually(f.t, id+" has a pod", func() bool {
		for _, event := range testenv.Must(transcript.DecodeAll(testenv.Must(f.store.Journal(f.t.Context(), id, 0))(f.t)))(f.t) {
			if event.Kind == transcript.KindSandbox {
				pod = event.Sandbox.Handle
			}
		}
		return pod != ""
	})
	return pod
}

func (f podFleet) awaitNoPods() {
	f.t.Helper()
	testenv.Eventually(f.t, "no pod is left", func() bool { return len(f.ns.Pods()) == 0 })
}

func (f podFleet) awaitEnd(id string) queue.Run {
	f.t.Helper()
	return f.awaitRun(id, "has ended", hasEnded)
}

func goesOnInItsPod(f podFleet) {
	token := rand.Text()
	workers := f.with("TERMINAL_DOCKER_FORWARD_ENV=SHEEP_TOKEN", "SHEEP_TOKEN="+token)
	first := workers.worker()
	id := f.detach("mkdir sub; cd sub; export KEPT=yes; sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >pid'\nsleep 601\n" +
		"kill -0 $(cat pid) && echo $(hostname) $PWD $KEPT ${#SHEEP_TOKEN}")
	pod := f.awaitPod(id, 2)
	first.kill()
	if stored := f.ns.Do(http.MethodGet, "pods/"+pod, "").Raw; strings.Contains(stored, token) {
		f.t.Errorf("the pod has the token: %s", stored)
	}
	workers.with("DROVER_HOME=" + f.t.TempDir()).worker()
	expectEnding(f.t, f.awaitEnd(id), "", pod+" /sandbox/workspace/sub yes 26")
	f.awaitNoPods()
}

func replacesALostPod(f podFleet) {
	f.worker()
	// A call starts only once the checkpoint of the one before it is stored.
	id := f.detach("echo one >kept; echo two >~/installed; export KEPT=three\nsleep 601\necho four >>kept\nsleep 602\necho $(cat kept ~/installed) $KEPT")
	first := f.awaitPod(id, 2)
	f.ns.Do(http.MethodDelete, "pods/"+first, "")
	testenv.Eventually(f.t, "the pod is replaced", func() bool { return f.awaitPod(id, 2) != first })
	f.ns.Evict(f.awaitPod(id, 4))
	expectEnding(f.t, f.awaitEnd(id), "", "one four two three")
	wantEqual(f.t, "the sandboxes", f.countEvents(id, transcript.KindSandbox), 3)
	f.awaitNoPods()
}

func parksForAQuota(f podFleet) {
	lift := f.ns.LimitPods(0)
	address, token := testenv.FreeAddr(f.t), rand.Text()
	f.with("DROVER_MONITOR_LISTEN="+address, "DROVER_API_TOKEN="+token).worker()
	id := f.detach("echo room")
	f.awaitWaiting(id, "exceeded quota: few")
	// The chart's autoscaling adds up these two.
	testenv.Eventually(f.t, "the parked run asks for no worker", func() bool {
		_, metrics := getText(f.t, "http://"+address+"/metrics", token)
		return strings.Contains(metrics, `drover_fleet_queue_depth{queue="default"} 0`) && strings.Contains(metrics, `drover_fleet_queue_busy_slots{queue="default"} 0`)
	})
	lift()
	expectEnding(f.t, f.awaitEnd(id), "", `"output":"room"`)
}

func parksForANodeAndFailsForAnImage(f podFleet) {
	f.with("TERMINAL_KUBERNETES_NODE_WAIT=1s").worker()
	huge := f.with("TERMINAL_CONTAINER_MEMORY=900000000").detach("true")
	// This is the loopback of the cluster's own network.
	missing := f.detach("--image", "localhost:1/missing:1", "true")
	f.awaitWaiting(huge, "Insufficient memory")
	f.ok("runs", "cancel", huge)
	run := f.awaitEnd(missing)
	wantEqual(f.t, "its state", run.State, queue.Failed)
	wantIn(f.t, run.Error, "cannot pull the image localhost:1/missing:1", "connection refused")
	f.awaitNoPods()
}

func waitsForTheAPIServer(f podFleet) {
	worker := f.worker()
	// If the cut comes before the second command has started, that is run afterwards, and so must end.
	begun := f.detach("sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >pid'\nsleep 25\nkill -0 $(cat pid) && hostname")
	pod := f.awaitPod(begun, 2)
	f.ns.Cut()
	worker.awaitLog("this worker is unfit")
	fresh := f.detach("echo fresh")
	for _, id := range []string{begun, fresh} {
		f.awaitWaiting(id, "cannot reach the Kubernetes API server")
	}
	f.ns.Restore()
	expectEnding(f.t, f.awaitEnd(begun), "", pod)
	expectEnding(f.t, f.awaitEnd(fresh), "", `"output":"fresh"`)
}

func sweepsEndedRunsPods(f podFleet) {
	first := f.worker("--queues", "default,other")
	ended, live := f.detach("sleep 601"), f.detach("--queue", "other", "sleep 602")
	f.awaitPod(ended, 1)
	spared := f.awaitPod(live, 1)
	first.kill()
	f.ok("runs", "cancel", ended)
	f.worker("--queues", "default")
	testenv.Eventually(f.t, "only the live run's pod is left", func() bool { return strings.Join(f.ns.Pods(), " ") == spared })
	if f.ns.Do(http.MethodGet, "pods/"+spared, "").Get("metadata.deletionTimestamp").Exists() {
		f.t.Error("that is being deleted too")
	}
}

func keepsAWorkspaceAcrossPods(f podFleet) {
	f.worker()
	for _, want := range []string{"1 1", "2 2"} {
		run := f.awaitEnd(f.detach("--workspace", "site", "echo >>count; echo >>~/count; echo $(wc -l <count) $(wc -l <~/count)"))
		expectEnding(f.t, run, "", `"output":"`+want+`"`)
		wantEqual(f.t, "the warning", run.Warning, "")
	}
	f.ok("workspaces", "remove", "site")
	expectEnding(f.t, f.awaitEnd(f.detach("--workspace", "site", "echo [$(ls)]")), "", `"output":"[]"`)
}

func resumesAHarness(f podFleet, image string) {
	f.withHarnesses(findsItsWorkAgain).worker()
	id := f.detach("--harness", "tiny", "--image", image, "go")
	f.ns.Evict(f.awaitPod(id, 2))
	run := f.awaitEnd(id)
	expectEnding(f.t, run, "", "found work")
	wantIn(f.t, run.Warning, "started again with its own resume option")
	expectEnding(f.t, f.awaitEnd(f.detach("--harness", "codex", "go")), queue.FaultInfrastructure, "install it in the default image of the kubernetes backend")
	f.awaitNoPods()
}

func doctorsTheCluster(f podFleet) {
	f.expectFindings(0, "ok kubernetes: ready")
	f.with("TERMINAL_KUBERNETES_CONFIG="+f.ns.Account("get pods", "list pods", "create pods", "get pods/exec").Kubeconfig).
		expectFindings(1, "failed kubernetes: may not delete pods, create pods/exec in the namespace "+f.ns.Name)
	f.ns.Cut()
	f.expectFindings(1, "failed kubernetes: cannot reach the Kubernetes API server")
	wantEqual(f.t, "the pods", len(f.ns.Pods()), 0)
}
