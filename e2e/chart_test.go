package e2e

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/testenv"
)

const chart = "../charts/drover"

func everyOption() []string { return []string{"--values", "testdata/chart/everything.yaml"} }

func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(testenv.Need(t, "helm"), args...)
	// Helm must not find the cluster of whoever runs the tests.
	cmd.Env = []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = errors.Join(err, errors.New(string(out)))
	}
	return string(out), err
}

func renderChart(t *testing.T, args ...string) string {
	t.Helper()
	return testenv.Must(helm(t, append([]string{"template", "drover", chart, "--namespace", "fleet"}, args...)...))(t)
}

func documents[T any](t *testing.T, text string) (all []T) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document T
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, document)
	}
}

func TestTheChartLintsAndRefusesBadValues(t *testing.T) {
	t.Parallel()
	testenv.Must(helm(t, "lint", "--strict", chart))(t)
	for values, said := range map[string]string{
		"workers.default.concurency=3":                        "concurency",
		"workers.gpu.replicas=1":                              "queues",
		"blobs.url=s3://key:secret@bucket":                    "blobs",
		"sandboxes.enabled=true,sandboxes.namespace=default":  "a namespace of their own",
		"sandboxes.enabled=true,sandboxes.networkPolicy=null": "--reset-then-reuse-values",
		"sandboxes.podTemplate.tolerations=a":                 "tolerations",
		"redis.enabled=false":                                 "set existingSecret",
		"workers.default.autoscaling.enabled=true":            "serviceMonitor.enabled",
	} {
		if out, err := helm(t, "template", chart, "--set", values); err == nil || !strings.Contains(out, said) {
			t.Errorf("%s: want %q, got %v", values, said, err)
		}
	}
	out := renderChart(t, "--set", "redis.enabled=false,existingSecret=ours,workers.default=null,workers.cron.queues={cron}")
	if strings.Contains(out, "kind: Secret") || strings.Contains(out, "StatefulSet") || strings.Contains(out, "worker-default") {
		t.Errorf("it has what was switched off:\n%s", out)
	}
	wantIn(t, out, `{name: "ours", key: redis-url}`, "drover-worker-cron", `{name: DROVER_BLOBS_REDIS_MAX_MB, value: "256"}`)
	wantIn(t, renderChart(t, "--set", "blobs.url=s3://agents/drover"), `{name: DROVER_BLOBS_URL, value: "s3://agents/drover"}`)
}

func TestOnlyWorkersThatMakeSandboxesGetAToken(t *testing.T) {
	t.Parallel()
	if out := renderChart(t); strings.Contains(out, "serviceAccountName") || strings.Contains(out, "kubernetes\"") || strings.Contains(out, "kind: Role") {
		t.Errorf("it has sandboxes without being asked:\n%s", out)
	}
	out := renderChart(t, "--set", "sandboxes.enabled=true")
	wantEqual(t, "the pods with an account", strings.Count(out, "serviceAccountName"), 1)
	wantIn(t, out, `{name: TERMINAL_BACKEND, value: "kubernetes"}`, `{name: DROVER_WORKER_BACKENDS, value: "kubernetes"}`, `value: "fleet-drover-sandboxes"`)
	// The user's own settings win.
	out = renderChart(t, "--set", "sandboxes.enabled=true,config.terminal.backend=ssh,workerDefaults.serviceAccountName=ours",
		"--set", "workerDefaults.env[0].name=TERMINAL_KUBERNETES_POD_TEMPLATE,workerDefaults.env[0].value=/mine")
	wantIn(t, out, `value: "kubernetes,ssh"`, `{kind: ServiceAccount, name: "ours", namespace: "fleet"}`)
	wantEqual(t, "the chart's own settings", strings.Count(out, "TERMINAL_BACKEND")+strings.Count(out, `"/etc/drover/pod.yaml"`), 0)
}

// kubeObject has the fields of any kind that the tests read.
type kubeObject struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name, Namespace string }
	Data       map[string]string
	Spec       struct {
		Template  struct{ Spec yaml.Node }
		Triggers  []struct{ Metadata struct{ Query string } }
		Endpoints []struct {
			Path          string
			Authorization struct{ Credentials secretKey }
		}
	}
}

type secretKey struct{ Name, Key string }

// cluster is a real kube-apiserver, with no nodes or controllers.
type cluster struct {
	t      *testing.T
	url    string
	client *http.Client
}

const clusterToken = "the-test-s-token"

func startCluster(t *testing.T) cluster {
	t.Helper()
	etcd, apiserver, h := testenv.Need(t, "etcd"), testenv.Need(t, "kube-apiserver"), newHome(t, nil)
	store, peer, address := "http://"+testenv.FreeAddr(t), "http://"+testenv.FreeAddr(t), testenv.FreeAddr(t)
	launch(t, exec.Command(etcd, "--data-dir", h.path("etcd"), "--unsafe-no-fsync", "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	host, port, _ := net.SplitHostPort(address)
	signing := testenv.Must(x509.MarshalECPrivateKey(testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)))(t)
	key := h.write("signing.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: signing})))
	server := launch(t, exec.Command(apiserver, "--etcd-servers", store, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--cert-dir", h.path("certs"), "--token-auth-file", h.write("tokens", clusterToken+",test,test,system:masters"),
		"--service-account-issuer", "test", "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range", "10.0.0.0/24", "--endpoint-reconciler-type", "none", "--disable-admission-plugins", "ServiceAccount",
		"--enable-priority-and-fairness=false", "--watch-cache=false"))
	server.awaitLog("Serving securely")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(h.read("certs/apiserver.crt")))
	c := cluster{t, "https://" + address, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}}
	t.Cleanup(c.client.CloseIdleConnections)
	testenv.Eventually(t, "kube-apiserver is ready", func() bool {
		status, _ := askHTTP(t, c.client, http.MethodGet, c.url+"/readyz", clusterToken, "")
		return status == http.StatusOK
	})
	return c
}

// askHTTP returns status 0 if no server answers.
func askHTTP(t *testing.T, client *http.Client, method, url, token, body string) (status int, text string) {
	t.Helper()
	req := testenv.Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/apply-patch+yaml")
	response, err := client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	return response.StatusCode, string(testenv.Must(io.ReadAll(response.Body))(t))
}

// apply returns the server's refusal, if any. Unknown fields are refused too.
func (c cluster) apply(manifest string) (refusal string) {
	o := documents[kubeObject](c.t, manifest)[0]
	path := "/apis/" + o.APIVersion
	if o.APIVersion == "v1" {
		path = "/api/v1"
	}
	if o.Kind != "Namespace" && o.Kind != "CustomResourceDefinition" {
		path += "/namespaces/" + cmp.Or(o.Metadata.Namespace, "fleet")
	}
	path += "/" + strings.Replace(strings.ToLower(o.Kind), "policy", "policie", 1) + "s/" + o.Metadata.Name + "?fieldManager=test&fieldValidation=Strict"
	status := http.StatusNotFound
	// A new kind is served a moment after its definition.
	testenv.Eventually(c.t, "the server knows "+o.Kind, func() bool {
		status, refusal = askHTTP(c.t, c.client, http.MethodPatch, c.url+path, clusterToken, manifest)
		return status != http.StatusNotFound
	})
	if status == http.StatusCreated {
		return ""
	}
	return refusal
}

func TestKubernetesAcceptsTheChartAndItsPodsAsRestricted(t *testing.T) {
	t.Parallel()
	manifests := documents[yaml.Node](t, string(testenv.Must(os.ReadFile("testdata/chart/cluster.yaml"))(t))+renderChart(t, append(everyOption(), "--values", "testdata/chart/sandboxes.yaml")...))
	c, kinds := startCluster(t), ""
	accept := func(manifest string) {
		t.Helper()
		if refusal := c.apply(manifest); refusal != "" {
			t.Errorf("%s\n%s", manifest, refusal)
		}
	}
	for _, node := range manifests {
		manifest := string(testenv.Must(yaml.Marshal(&node))(t))
		accept(manifest)
		o := documents[kubeObject](t, manifest)[0]
		kinds += o.Kind + " "
		// Pod Security checks only pods, and this cluster has no controller to create them.
		if spec := &o.Spec.Template.Spec; !spec.IsZero() {
			pod := "\n" + string(testenv.Must(yaml.Marshal(spec))(t))
			if o.Kind == "StatefulSet" {
				pod += "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
			}
			accept("apiVersion: v1\nkind: Pod\nmetadata: {name: " + o.Metadata.Name + "}\nspec:" + strings.ReplaceAll(pod, "\n", "\n  "))
		}
	}
	wantIn(t, kinds, "Secret", "ConfigMap", "Deployment", "StatefulSet", "PodDisruptionBudget", "ScaledObject", "ServiceMonitor", "RoleBinding", "NetworkPolicy", "ResourceQuota")
	wantIn(t, c.apply("{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: a, image: a}]}}"), "violates PodSecurity")
}
