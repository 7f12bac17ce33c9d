package kubernetes_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/kubernetes"
	"github.com/drover-fleet/drover/internal/testenv"
)

func kubeconfig(namespace, cluster, user string) string {
	return fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c, user: u, namespace: %s}}]\nclusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]\n",
		namespace, cluster, user)
}

func check(t *testing.T, cfg kubernetes.Config) error {
	cfg.Image = "any"
	backend := kubernetes.New(cfg)
	defer backend.Close()
	return backend.Check(t.Context())
}

func TestEachWayToLogInWorks(t *testing.T) {
	t.Parallel()
	ns, dir := cluster.Namespace(t), t.TempDir()
	cert, key := cluster.Certificate(t)
	quoted := func(text []byte) []byte { return testenv.Must(json.Marshal(string(text)))(t) }
	server, encode := "server: 'https://"+ns.Addr+"'", base64.StdEncoding.EncodeToString
	for name, content := range map[string]string{
		"ca.pem": string(cert), "key.pem": string(key), "token": ns.Token + "\n",
		"token.json": `{"status": {"token": "` + ns.Token + `", "expirationTimestamp": "2100-01-01T00:00:00Z"}}`,
		"cert.json":  fmt.Sprintf(`{"status": {"clientCertificateData": %s, "clientKeyData": %s}}`, quoted(cert), quoted(key)),
		"plugin.sh":  `case $KUBERNETES_EXEC_INFO in *'"interactive":false'*'` + ns.Addr + `'*) cat "$DIR/$KIND.json" ;; esac`,
	} {
		testenv.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	trusted := server + ", certificate-authority: ca.pem"
	plugin := "exec: {command: sh, args: [" + dir + "/plugin.sh], provideClusterInfo: true, env: [{name: KIND, value: %s}]}"
	for name, c := range map[string]struct{ cluster, user, refusal string }{
		"a token's file":         {trusted, "tokenFile: token", ""},
		"a certificate's files":  {trusted, "client-certificate: ca.pem, client-key: key.pem", ""},
		"a certificate inline":   {trusted, "client-certificate-data: " + encode(cert) + ", client-key-data: " + encode(key), ""},
		"a plugin's token":       {trusted, fmt.Sprintf(plugin, "token"), ""},
		"a plugin's certificate": {trusted, fmt.Sprintf(plugin, "cert"), ""},
		"no verification":        {server + ", insecure-skip-tls-verify: true", "tokenFile: token", ""},
		"as another user":        {trusted, "client-certificate: ca.pem, client-key: key.pem, as: nobody", "may not create pods, get pods"},
		"an unknown authority":   {server, "tokenFile: token", "unknown authority"},
		"a wrong token":          {trusted, "token: wrong", "does not accept the credentials"},
		"a failing plugin":       {trusted, fmt.Sprintf(plugin, "none"), "none.json"},
		"a missing plugin":       {trusted, "exec: {command: no-such-plugin, installHint: get it here}", "get it here"},
		"a silent plugin":        {trusted, "exec: {command: 'true'}", "printed no ExecCredential"},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(dir, "config")
			testenv.NoError(t, os.WriteFile(file, []byte("\uFEFF"+strings.ReplaceAll(kubeconfig(ns.Name, c.cluster, c.user), "\n", "\r\n")), 0o600))
			err := check(t, kubernetes.Config{Kubeconfigs: []string{file}, PluginEnv: []string{"PATH=" + os.Getenv("PATH"), "DIR=" + dir}})
			if c.refusal == "" {
				testenv.NoError(t, err)
			} else {
				expectError(t, err, c.refusal)
			}
		})
	}

	// The first file to define a name wins, and one that is missing is passed over.
	later := write(t, "later", kubeconfig("other", server, "token: wrong")+"preferences: {}")
	first := write(t, "first", "current-context: mine\ncontexts: [{name: mine, context: {cluster: test, user: test, namespace: "+ns.Name+"}}]")
	testenv.NoError(t, check(t, kubernetes.Config{Kubeconfigs: []string{dir + "/missing", first, ns.Kubeconfig, later}}))
	testenv.NoError(t, check(t, kubernetes.Config{Kubeconfigs: []string{later, ns.Kubeconfig}, Context: "test"}))
	expectError(t, check(t, kubernetes.Config{Kubeconfigs: []string{ns.Kubeconfig}, Namespace: "other"}), "in the namespace other")
}

func TestARefusedTokenIsAskedForAgain(t *testing.T) {
	t.Parallel()
	ns, mark := cluster.Namespace(t), filepath.Join(t.TempDir(), "asked")
	plugin := write(t, "plugin.sh", fmt.Sprintf(`token=expired; [ ! -e %s ] || token=%s; echo >>%[1]s; echo "{\"status\": {\"token\": \"$token\"}}"`, mark, ns.Token))
	backend := kubernetes.New(kubernetes.Config{Kubeconfigs: []string{write(t, "config",
		kubeconfig(ns.Name, "server: '"+ns.Addr+"', insecure-skip-tls-verify: true", "exec: {command: sh, args: ["+plugin+"]}"))}})
	defer backend.Close()
	for range 2 {
		_, err := backend.Attach(t.Context(), newSpec(), somePod)
		expectIs(t, err, backends.ErrGone, true)
	}
	if asked := len(testenv.Must(os.ReadFile(mark))(t)); asked != 2 {
		t.Errorf("the plugin ran %d times", asked)
	}
}

func TestABadKubeconfigIsNamedWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	const server = "server: 'https://127.0.0.1:1'"
	for content, said := range map[string]string{
		"":              `has no context ""`,
		"users: sesame": "config, line 1",
		"a: [\nb":       "config: yaml: line",
		"current-context: x\ncontexts: [{name: y}]":                        `has no context "x", only ["y"]: name one in terminal.kubernetes_context`,
		"current-context: x\ncontexts: [{name: x, context: {cluster: z}}]": `has no cluster "z"`,
		kubeconfig("n", "server: 'ftp://host'", ""):                        "server is no address",
		kubeconfig("n", server+", proxy-url: 'sesame'", ""):                "proxy-url is no address",
		kubeconfig("n", server+", certificate-authority-data: '!'", ""):    "certificate-authority: illegal base64",
		kubeconfig("n", server+", certificate-authority-data: YQ==", ""):   "holds no certificate",
		kubeconfig("n", server, "username: a, password: sesame"):           "use a token, a certificate or an exec plugin",
		kubeconfig("n", server, "auth-provider: {name: oidc}"):             "use a token, a certificate or an exec plugin",
		strings.Repeat("#", 16<<20+1):                                      "larger than 16 MB",
	} {
		err := check(t, kubernetes.Config{Kubeconfigs: []string{write(t, "config", content)}})
		expectError(t, err, said)
		expectIs(t, err, backends.ErrNotSetUp, true)
		if strings.Contains(fmt.Sprint(err), "sesame") {
			t.Errorf("%v has the secret", err)
		}
	}
	expectError(t, check(t, kubernetes.Config{Kubeconfigs: []string{"/no/config"}}), "/no/config", "terminal.kubernetes_config")
	expectError(t, check(t, kubernetes.Config{}), "this is no pod")
}
