package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/queue"
)

// background runs a script until the test ends. The script must exec its last program.
func (o operator) background(script string, args ...string) {
	cmd := exec.Command("bash", append([]string{"-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env = o.dir, o.env
	testenv.NoError(o.t, cmd.Start())
	o.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// startPrometheus scrapes the server, with the labels that the Prometheus Operator would add, and returns its own URL.
func (i install) startPrometheus() string {
	server, own := testenv.FreeAddr(i.t), testenv.FreeAddr(i.t)
	_, port, _ := net.SplitHostPort(server)
	i.background(`exec kubectl port-forward --address 127.0.0.1 service/drover "$1:7420"`, port)
	config := fmt.Sprintf(`scrape_configs: [{job_name: drover, scrape_interval: 2s, authorization: {credentials: %q},
  static_configs: [{targets: [%q], labels: {namespace: %q, service: %q}}]}]`,
		i.do(`kubectl get secret drover -o jsonpath='{.data.api-token}' | base64 -d`), server,
		i.do(`kubectl get servicemonitor drover -o jsonpath='{.metadata.namespace}'`),
		i.do(`kubectl get service -l app.kubernetes.io/component=metrics -o jsonpath='{.items[0].metadata.name}'`))
	i.background(`echo "$1" >prometheus.yml; exec prometheus --config.file prometheus.yml --storage.tsdb.path series --web.listen-address "$2"`, config, own)
	return "http://" + own
}

// scalesAPool does KEDA's part by hand, with the query that the chart gives it.
func scalesAPool(i install, values []string) {
	t := i.t
	i.do(`kubectl apply -f "$REPO/e2e/testdata/chart/cluster.yaml"; kubectl wait crd --all --for condition=established`)
	values = append(values, guide(t, "autoscaling:"), "workers: {default: {replicas: 1}}")
	wantIn(t, i.upgrade(append(values, "sandboxes: {quota: {pods: 0}}")...), "2 workers alive")
	query := i.do(`kubectl get scaledobject drover-worker-batch -o jsonpath='{.spec.triggers[0].metadata.query}'`)
	address := i.startPrometheus() + "/api/v1/query?query=" + url.QueryEscape(query)
	awaitDemand := func(what, runs string) {
		t.Helper()
		i.await(what+", and the query gives "+runs, func() bool {
			_, answer := askHTTP(t, http.DefaultClient, http.MethodGet, address, "", "")
			return gjson.Get(answer, "data.result.0.value.1").String() == runs
		})
	}
	scaleTo := func(replicas string) {
		i.do(`kubectl scale deploy/drover-worker-batch --replicas "$1"`, replicas)
		i.awaitRollout()
	}

	scaleTo("0")
	awaitDemand("nothing waits", "0")
	var ids []string
	for range 3 {
		ids = append(ids, i.drover("run", "--detach", "--queue", "batch", "echo scaled"))
	}
	awaitDemand("the runs wait for a worker", "3")
	scaleTo("1")
	for _, id := range ids {
		i.await(id+" is parked", func() bool {
			return strings.Contains(decode[queue.Run](t, i.drover("runs", "show", id, "--json")).Waiting, "exceeded quota")
		})
	}
	awaitDemand("the runs are parked", "0")
	scaleTo("0")
	awaitDemand("their time to try again has come", "3")
	scaleTo("2")
	wantIn(t, i.upgrade(values...), "3 workers alive")
	for _, id := range ids {
		expectEnding(t, i.ended(id), "", "scaled")
	}
}
