package bench

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/testenv/dockertest"
	"github.com/drover-fleet/drover/internal/testenv/kubetest"
	"github.com/drover-fleet/drover/queue"
)

func BenchmarkKubernetes(b *testing.B) {
	var cluster kubetest.Cluster
	b.Cleanup(cluster.Stop)
	ns, image := cluster.Namespace(b), cluster.Image(b, dockertest.Bash)
	// The pods read the commands' outputs from a folder of the node, which the restricted level forbids.
	cluster.Do(b, http.MethodPatch, "/api/v1/namespaces/"+ns.Name, `{"metadata": {"labels": null}}`)
	template := filepath.Join(b.TempDir(), "pod.yaml")
	testenv.NoError(b, os.WriteFile(template, []byte("spec: {volumes: [{name: outputs, hostPath: {path: "+outputs(b)+"}}], "+
		"containers: [{name: sandbox, volumeMounts: [{name: outputs, mountPath: /outputs, readOnly: true}]}]}"), 0o600))

	backend := kubernetes.New(kubernetes.Config{Kubeconfigs: []string{ns.Kubeconfig}, Image: image, PodTemplate: template})
	pod := testenv.Must(backend.Open(b.Context(), backends.Spec{Store: "baseline", Run: "baseline"}))(b)
	authority, _ := cluster.Certificate(b)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	options := &websocket.DialOptions{
		HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
		HTTPHeader: http.Header{"Authorization": {"Bearer " + ns.Token}}, Subprotocols: []string{"v5.channel.k8s.io"},
	}
	address := "https://" + ns.Addr + "/api/v1/namespaces/" + ns.Name + "/pods/" + string(pod.Handle()) + "/exec?" +
		url.Values{"command": {"bash", "-c", "cat /outputs/0"}, "stdout": {"true"}}.Encode()
	baseline := medianMs(repeat(commandSamples, func() time.Duration {
		return timed(func() {
			conn, _, err := websocket.Dial(b.Context(), address, options) //nolint:bodyclose // Dial closes it.
			testenv.NoError(b, err)
			defer func() { _ = conn.CloseNow() }()
			// The exec is over at its exit status, which comes on channel 3.
			for printed := 0; ; {
				_, message, err := conn.Read(b.Context())
				testenv.NoError(b, err)
				if len(message) > 1 && message[0] == 3 {
					if printed < 1024 {
						b.Fatalf("the exec gave too little: %s", message[1:])
					}
					return
				}
				printed += len(message) - 1
			}
		})
	}))
	testenv.NoError(b, pod.Close(b.Context()))

	eachFsync(b, atMost(0.1, "1/10"), func(b *testing.B, fsync string, t target) {
		f := newFleet(b, fsync, "TERMINAL_KUBERNETES_CONFIG="+ns.Kubeconfig, "TERMINAL_KUBERNETES_POD_TEMPLATE="+template)
		f.model.dir = "/outputs"
		f.start("worker")
		own := f.commandTimes(f.run(queue.Job{Prompt: task(commandSamples), Backend: "kubernetes", Image: image}))
		compare(label("One command in a pod", fsync), "ms", medianMs(own), baseline, t)
	})
}
