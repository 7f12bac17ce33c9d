package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/model/modeltest"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/kubetest"
	"github.com/drover-fleet/drover/internal/testenv/netns"
	"github.com/drover-fleet/drover/queue"
	"github.com/drover-fleet/drover/transcript"
)

// TestDeployment follows docs/deploy.md. 'make test-cluster' runs it.
func TestDeployment(t *testing.T) {
	if os.Getenv("DROVER_TEST_CLUSTER") == "" {
		t.Skip("it builds images and takes many minutes: run 'make test-cluster'")
	}
	testenv.Need(t, "prometheus")
	images := buildImages(t)
	t.Run("Kubernetes", func(t *testing.T) {
		t.Parallel()
		nodes := &kubetest.Cluster{Services: true}
		t.Cleanup(nodes.Stop)
		archive := testenv.Must(os.Open(images.archive))(t)
		defer archive.Close()
		nodes.Load(t, archive)
		t.Run("Guide", func(t *testing.T) { followsTheGuide(newInstall(t, nodes)) })
		t.Run("UpgradeFromTheFirstRelease", func(t *testing.T) { upgradesTheFirstRelease(newInstall(t, nodes), images.released) })
	})
	t.Run("Compose", func(t *testing.T) {
		t.Parallel()
		followsTheGuideOnCompose(t, images.archive)
	})
}

// A deployment is a fleet that is reached only as its operator would.
type deployment struct {
	operator
	// enter is the command that runs a program beside the server.
	enter string
	// holding has the model keep runs with the prompt "hold" busy, and held counts those that have got that far.
	holding *atomic.Bool
	held    *atomic.Int32
}

func newDeployment(o operator, enter string) deployment {
	return deployment{o, enter, new(atomic.Bool), new(atomic.Int32)}
}

func (d deployment) reply(ctx context.Context, req modeltest.Request) modeltest.Response {
	switch prompt := req.Prompt(); {
	case prompt == "Say hello", isProbe(req):
		return modeltest.Say("Hello")
	case titleOf(req) != "":
		return completeCard("done")
	case prompt != "hold":
		return commandsInTurn(ctx, req)
	case req.Step == 1:
		return modeltest.Call("terminal", map[string]any{"command": "echo $$ >pid; hostname >born; exec sleep 3000", "background": true})
	case strings.Contains(req.Last().Text, "born in"):
		return modeltest.Say(req.Last().Text)
	case req.Step == 3:
		d.held.Add(1)
	}
	if d.holding.Load() {
		// Each differs, or the agent would be stopped for repeating itself.
		return shell(fmt.Sprintf("sleep 8; echo %d", req.Step))
	}
	return shell(`echo born in $(cat born), now in $(hostname), $(kill -0 $(cat pid) && echo alive)`)
}

func (d deployment) drover(args ...string) string {
	d.t.Helper()
	return d.do(d.enter+` drover "$@"`, args...)
}

// await allows for pods and containers that start on a small machine.
func (d deployment) await(what string, holds func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			d.t.Fatalf("gave up waiting until %s:\n%s", what, d.drover("runs", "list"))
		}
	}
}

// hold starts runs that have a background process, and stay busy until holding is cleared.
func (d deployment) hold(runs int) (ids []string) {
	d.t.Helper()
	d.held.Store(0)
	d.holding.Store(true)
	for range runs {
		ids = append(ids, d.drover("run", "--detach", "hold"))
	}
	d.await("the runs are busy", func() bool { return int(d.held.Load()) >= runs })
	return ids
}

func (d deployment) ended(id string) (run queue.Run) {
	d.t.Helper()
	d.await(id+" has ended", func() bool {
		run = decode[queue.Run](d.t, d.drover("runs", "show", id, "--json"))
		return hasEnded(run)
	})
	return run
}

func (d deployment) sandboxesOf(id string) (handles []string) {
	d.t.Helper()
	for _, event := range decode[[]transcript.Event](d.t, d.drover("runs", "logs", id, "--json")) {
		if event.Kind == transcript.KindSandbox {
			handles = append(handles, event.Sandbox.Handle)
		}
	}
	return handles
}

// An install is the chart in a namespace of its own, which enforces the restricted level.
type install struct {
	deployment
	nodes *kubetest.Cluster
	// sandboxes is the namespace that the chart makes.
	sandboxes string
}

func newInstall(t *testing.T, nodes *kubetest.Cluster) install {
	ns := nodes.Namespace(t)
	o := newOperator(t, "KUBECONFIG="+ns.Admin().Kubeconfig, "KEY=the-test-s-key")
	i := install{newDeployment(o, "kubectl exec deploy/drover-server --"), nodes, ns.Name + "-drover-sandboxes"}
	// The node has too few cores for the usual requests of twenty pods.
	values := guide(t, "envFromSecrets:", "name: claude-sonnet-5-6}",
		"name: claude-sonnet-5-6, base_url: '"+nodes.Serve(t, modeltest.HTTPHandler(i.reply))+"'}\n  terminal: {container_cpu: 0.2}")
	i.do(`printf %s "$1" >fleet.yaml; ln -s "$REPO/charts" .`, values+"workerDefaults: {resources: {requests: {cpu: 50m}}}\n")
	i.addVolume("ReadWriteOnce")
	t.Cleanup(func() {
		if t.Failed() {
			state, _, _ := i.try(`kubectl get pods -A; kubectl events | tail -n 20; kubectl logs --prefix --tail 20 -l app.kubernetes.io/name=drover`)
			t.Log(state)
		}
		i.do(`helm uninstall drover --ignore-not-found; kubectl delete pods --all --grace-period 1`)
	})
	return i
}

// addVolume stands in for a storage class.
func (i install) addVolume(mode string) {
	dir := i.t.TempDir()
	testenv.NoError(i.t, os.Chmod(dir, 0o777))
	i.nodes.Do(i.t, http.MethodPost, "/api/v1/persistentvolumes",
		"metadata: {generateName: disk-}\nspec: {capacity: {storage: 8Gi}, accessModes: ["+mode+"], hostPath: {path: "+dir+"}}")
}

// awaitRollout also waits for the old pods to go, since kubectl exec may pick one.
func (i install) awaitRollout() {
	i.t.Helper()
	i.do(`kubectl rollout status deploy --timeout 5m`)
	i.await("the old pods are gone", func() bool { return i.do(`kubectl get pods -o jsonpath='{..deletionTimestamp}'`) == "" })
}

// upgrade follows the guide, with each of those texts as if it were merged into fleet.yaml, and returns what the doctor said.
func (i install) upgrade(values ...string) string {
	i.t.Helper()
	said := i.do(guide(i.t, "helm upgrade", "fleet.yaml", withValues(len(values))), values...)
	if strings.Contains(said, "\nwarning ") {
		i.t.Errorf("the doctor warns: %s", said)
	}
	return said
}

// withValues replaces the name of fleet.yaml in a script whose arguments are more values.
func withValues(arguments int) string {
	files := "fleet.yaml"
	for n := range arguments {
		files += fmt.Sprintf(` --values <(echo "${%d}")`, n+1)
	}
	return files
}

func (i install) workers() []string {
	return strings.Fields(i.do(`kubectl get pods -l app.kubernetes.io/component=worker-default -o jsonpath='{.items[*].metadata.name}'`))
}

func followsTheGuide(i install) {
	t := i.t
	wantIn(t, i.do(guide(t, "helm install")), "Hello")
	pods := guide(t, "sandboxes: {enabled")
	wantIn(t, i.upgrade(pods), "kubernetes", "the backend is ready")
	for _, denied := range []string{"create pods", "get secrets -n " + i.sandboxes, "patch pods -n " + i.sandboxes} {
		answer, _, _ := i.try(`kubectl auth can-i `+denied+` --as "system:serviceaccount:${1%-drover-sandboxes}:drover-worker"`, i.sandboxes)
		wantEqual(t, "whether a worker may "+denied, answer, "no")
	}
	restartsWorkersUnderTwentyRuns(i)
	i.upgrade(pods, "sandboxes: {disruptionBudget: true}")
	losesAPod(i)
	i.await("no sandbox is left", func() bool { return i.do(`kubectl get pods -o name -n "$1"`, i.sandboxes) == "" })

	written := i.ended(i.drover("run", "--detach", "--workspace", "notes", "echo kept >notes")).ID
	values := append(movesTheBlobs(i, written, pods), pods)
	restoresABackup(i, written, values)
	scalesAPool(i, values)
}

func restartsWorkersUnderTwentyRuns(i install) {
	ids, old := i.hold(20), i.workers()
	i.do(`kubectl rollout restart deploy/drover-worker-default`)
	i.awaitRollout()
	if now := i.workers(); len(old) != 2 || len(now) != 2 || slices.Contains(old, now[0]) || slices.Contains(old, now[1]) {
		i.t.Fatalf("the workers were %q, and are %q", old, now)
	}
	i.holding.Store(false)
	for _, id := range ids {
		run, pods := i.ended(id), i.sandboxesOf(id)
		if len(pods) != 1 || run.Attempts < 2 || run.Warning != "" {
			i.t.Fatalf("%s had the pods %q, %d attempts and the warning %q", id, pods, run.Attempts, run.Warning)
		}
		expectEnding(i.t, run, "", fmt.Sprintf("born in %s, now in %[1]s, alive", pods[0]))
	}
}

func losesAPod(i install) {
	id := i.hold(1)[0]
	first := i.sandboxesOf(id)[0]
	_, refusal, _ := i.try(`echo "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$2\"}}" |
		kubectl create --raw "/api/v1/namespaces/$1/pods/$2/eviction" -f -`, i.sandboxes, first)
	wantIn(i.t, refusal, "disruption budget")
	i.do(`kubectl delete pod -n "$1" -l "drover.run=$2"`, i.sandboxes, id)
	i.holding.Store(false)
	run, pods := i.ended(id), i.sandboxesOf(id)
	wantEqual(i.t, "its pods", len(pods), 2)
	expectEnding(i.t, run, "", fmt.Sprintf("born in %s, now in %s,", first, pods[len(pods)-1]))
}

// holdings describes each run, cron job and card by what an upgrade or a restore must not change.
func (d deployment) holdings() (all []string) {
	d.t.Helper()
	for fields, list := range map[string][]string{"id,job.prompt": {"runs", "list"}, "id,name,schedule": {"cron", "list"}, "id,title,status": {"kanban", "list"}} {
		for _, item := range gjson.Get(d.drover(append(list, "--json")...), "#.{"+fields+"}").Array() {
			all = append(all, item.Raw)
		}
	}
	return all
}

func (d deployment) expectToHold(before []string) {
	d.t.Helper()
	now := d.holdings()
	d.t.Logf("it held %s", before)
	if missing := slices.DeleteFunc(slices.Clone(before), func(item string) bool { return slices.Contains(now, item) }); len(before) == 0 || len(missing) > 0 {
		d.t.Errorf("of %d items it lacks %s, and has %s", len(before), missing, now)
	}
}

func upgradesTheFirstRelease(i install, released string) {
	t := i.t
	i.do(`kubectl create secret generic model --from-literal=DROVER_API_KEY="$KEY"
		helm install drover "$1/charts/drover" --values fleet.yaml --set-string image.tag=0 --wait`, released)
	wantIn(t, i.drover("version"), "drover 0")
	finished := i.ended(i.drover("run", "--detach", "echo before"))
	queued := i.drover("run", "--detach", "--queue", "later", "echo $PWD")
	i.drover("cron", "create", "0 3 1 1 *", "Say hello", "--name", "yearly")
	card := i.drover("kanban", "create", "Done before")
	isDone := func(card string) func() bool {
		return func() bool { return gjson.Get(i.drover("kanban", "show", card, "--json"), "status").String() == "done" }
	}
	i.await("the card is done", isDone(card))
	underWay := i.hold(1)[0]
	const secret = `kubectl get secret drover -o jsonpath='{.data}'`
	before, secrets := i.holdings(), i.do(secret)
	wantEqual(t, "the runs, cron jobs and cards", len(before), 4+1+1)

	wantIn(t, i.upgrade(guide(t, "sandboxes: {enabled"), "workers: {batch: {queues: [batch, later]}}"), "3 workers alive", "1 scheduler alive")
	wantIn(t, i.drover("version"), "drover 1")
	i.expectToHold(before)
	wantEqual(t, "the secrets", i.do(secret), secrets)
	wantEqual(t, "the finished run's output", i.ended(finished.ID).Output, finished.Output)
	i.holding.Store(false)
	expectEnding(t, i.ended(underWay), "", "born in")
	expectEnding(t, i.ended(queued), "", "/sandbox/workspace")
	i.await("a new card is done", isDone(i.drover("kanban", "create", "Done after", "--parent", card)))
	i.drover("cron", "run", "yearly")
	i.await("the cron job has run", func() bool { return strings.Contains(i.drover("cron", "runs", "yearly"), "succeeded") })
}

func followsTheGuideOnCompose(t *testing.T, images string) {
	host := dockertest.Engine{OwnNetwork: true}
	t.Cleanup(host.Stop)
	d := newDeployment(newOperator(t, "DOCKER_HOST="+host.Host(t)), "docker compose exec server")
	// The model has an address on the engine's own loopback, which containers reach through their gateway.
	const modelIP = "10.250.0.1"
	network := netns.Namespace("/proc/" + d.do(`cat "$1/pid"`, filepath.Dir(strings.TrimPrefix(host.Host(t), "unix://"))) + "/ns/net")
	d.do(`nsenter --net="$1" ip address add `+modelIP+`/32 dev lo`, string(network))
	// Compose builds no image that it finds under the name which it would give it.
	d.do(`docker load -i "$1"; for role in worker scheduler server; do docker tag "$2" drover-$role; done
		cp "$REPO/compose.yaml" .; mkdir -p .docker/cli-plugins; ln -s "$3" .docker/cli-plugins`, images, currentImage, testenv.Need(t, "docker-compose"))
	t.Cleanup(func() {
		if t.Failed() {
			logs, _, _ := d.try(`docker compose logs --tail 20`)
			t.Log(logs)
		}
		d.do(`docker compose down --volumes --timeout 1`)
	})
	wantIn(t, d.do(guide(t, "docker compose up", "http://gpu-box:8000", network.Serve(t, modelIP, modeltest.HTTPHandler(d.reply)))), "Hello")
	wantIn(t, d.do(`. ./.env; nsenter --net="$1" curl -fsS --noproxy '*' -H "Authorization: Bearer $DROVER_API_TOKEN" http://127.0.0.1:7420/`, string(network)), "<html")

	id := d.hold(1)[0]
	d.do(`docker compose up --detach --wait --scale worker=3 --force-recreate --no-deps worker`)
	d.holding.Store(false)
	run := d.ended(id)
	expectEnding(t, run, "", "born in")
	if strings.Contains(run.Output, "born in ,") || run.Attempts < 2 {
		t.Errorf("after %d attempts it said %s", run.Attempts, run.Output)
	}
}
