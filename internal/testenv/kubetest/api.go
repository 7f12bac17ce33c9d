package kubetest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/drover-fleet/drover/internal/testenv"
	"github.com/drover-fleet/drover/internal/text/randid"
)

func (c *Cluster) newAdminClient() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.cert)
	return &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext:     func(_ context.Context, _, address string) (net.Conn, error) { return c.network.Dial(address) },
	}}
}

// request returns status 0 if the server does not answer.
func (c *Cluster) request(ctx context.Context, method, path, body string) (status int, reply string) {
	req, err := http.NewRequestWithContext(ctx, method, "https://"+apiAddress+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.admin.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// Do makes a request as the administrator, which must succeed. The body is YAML, or for PATCH a JSON merge patch.
func (c *Cluster) Do(t testing.TB, method, path, body string) gjson.Result {
	t.Helper()
	c.Start(t)
	status, reply := c.request(context.WithoutCancel(t.Context()), method, path, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return gjson.Parse(reply)
}

func (c *Cluster) kubeconfig(address, namespace, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority-data: %s}}]
users: [{name: test, user: {token: %s}}]
`, namespace, address, base64.StdEncoding.EncodeToString(c.cert), token)
}

// Access is a way into the cluster from this machine.
type Access struct {
	*Relay
	// Kubeconfig is the path of a file that has the relay's address, and Token.
	Kubeconfig, Token string
}

func (c *Cluster) access(t testing.TB, namespace, token string) Access {
	t.Helper()
	a := Access{Relay: c.relay(t), Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), Token: token}
	testenv.NoError(t, os.WriteFile(a.Kubeconfig, []byte(c.kubeconfig(a.Addr, namespace, token)), 0o600))
	return a
}

// A Namespace is one test's own. It enforces the restricted Pod Security level.
type Namespace struct {
	Name string
	// Access is that of a service account with the least that the backend needs.
	Access

	t       testing.TB
	cluster *Cluster
}

// Namespace makes one, and deletes its pods when the test ends.
func (c *Cluster) Namespace(t testing.TB) *Namespace {
	t.Helper()
	n := &Namespace{Name: "test-" + randid.Base32(8), t: t, cluster: c}
	c.Do(t, http.MethodPost, "/api/v1/namespaces", "metadata: {name: "+n.Name+", labels: {pod-security.kubernetes.io/enforce: restricted}}")
	t.Cleanup(func() { n.Do(http.MethodDelete, "pods", "") })
	// No pod is admitted before a controller has made this account.
	testenv.Eventually(t, "the namespace has its default account", func() bool { return n.Do(http.MethodGet, "serviceaccounts", "").Get("items.#").Int() > 0 })
	n.Access = n.Account("create pods", "get pods", "list pods", "delete pods", "create pods/exec", "get pods/exec")
	return n
}

// Do is [Cluster.Do] for a path in the namespace, such as "pods".
func (n *Namespace) Do(method, path, body string) gjson.Result {
	n.t.Helper()
	return n.cluster.Do(n.t, method, "/api/v1/namespaces/"+n.Name+"/"+path, body)
}

// Admin returns the administrator's access, with this namespace as its default.
func (n *Namespace) Admin() Access { return n.cluster.access(n.t, n.Name, n.cluster.token) }

// Account makes a service account with those permissions, each a verb and a resource.
func (n *Namespace) Account(permissions ...string) Access {
	n.t.Helper()
	name, rules := "account-"+randid.Base32(8), ""
	var verb, resource string
	for _, permission := range permissions {
		verb, resource, _ = strings.Cut(permission, " ")
		rules += fmt.Sprintf(`{apiGroups: [""], verbs: [%s], resources: [%s]},`, verb, resource)
	}
	metadata, rbac := "metadata: {name: "+name+"}\n", "/apis/rbac.authorization.k8s.io/v1/namespaces/"+n.Name
	n.Do(http.MethodPost, "serviceaccounts", metadata)
	n.cluster.Do(n.t, http.MethodPost, rbac+"/roles", metadata+"rules: ["+rules+"]")
	n.cluster.Do(n.t, http.MethodPost, rbac+"/rolebindings", metadata+fmt.Sprintf("roleRef: {kind: Role, name: %s}\nsubjects: [{kind: ServiceAccount, name: %[1]s}]", name))
	testenv.Eventually(n.t, "the role is in force", func() bool {
		return n.cluster.Do(n.t, http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews", fmt.Sprintf(
			"spec: {user: 'system:serviceaccount:%s:%s', resourceAttributes: {namespace: %[1]s, verb: %[3]s, resource: %s}}", n.Name, name, verb, resource,
		)).Get("status.allowed").Bool()
	})
	token := n.Do(http.MethodPost, "serviceaccounts/"+name+"/token", "spec: {expirationSeconds: 36000}").Get("status.token").String()
	return n.cluster.access(n.t, n.Name, token)
}

// Pods names those in the namespace.
func (n *Namespace) Pods() (names []string) {
	n.t.Helper()
	for _, name := range n.Do(http.MethodGet, "pods", "").Get("items.#.metadata.name").Array() {
		names = append(names, name.String())
	}
	return names
}

// Evict asks for a pod's eviction, as kubectl drain does.
func (n *Namespace) Evict(pod string) {
	n.t.Helper()
	n.Do(http.MethodPost, "pods/"+pod+"/eviction", "apiVersion: policy/v1\nkind: Eviction\nmetadata: {name: "+pod+"}")
}

// LimitPods gives the namespace a quota of that many pods, and returns how to lift it.
func (n *Namespace) LimitPods(most int) (lift func()) {
	n.t.Helper()
	n.Do(http.MethodPost, "resourcequotas", fmt.Sprintf("metadata: {name: few}\nspec: {hard: {pods: %d}}", most))
	testenv.Eventually(n.t, "the quota is in force", func() bool { return n.Do(http.MethodGet, "resourcequotas/few", "").Get("status.used.pods").Exists() })
	return func() { n.Do(http.MethodDelete, "resourcequotas/few", "") }
}
