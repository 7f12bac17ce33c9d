package kubeapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/text/clip"
)

const (
	// rereadAfter is how long a credential from a file is used. The kubelet renews a pod's token long before it expires.
	rereadAfter = time.Minute
	// expiryMargin keeps a plugin's credential from expiring on its way to the server.
	expiryMargin = 10 * time.Second
)

// A plugin is a program that prints a credential, as those of EKS, GKE and AKS do.
type plugin struct {
	APIVersion  string `yaml:"apiVersion"`
	Command     string
	Args        []string
	Env         []struct{ Name, Value string }
	InstallHint string `yaml:"installHint"`
	WantsInfo   bool   `yaml:"provideClusterInfo"`
}

type credential struct {
	token string
	// cert is empty if there is none.
	cert tls.Certificate
	// expires is zero if the credential lasts until the server refuses it.
	expires time.Time
}

// A login keeps a user's credential fresh.
type login struct {
	user      user
	pluginEnv []string
	// info is what a plugin may ask to know of the cluster.
	info clusterInfo

	mu      sync.Mutex
	current *credential
}

type clusterInfo struct {
	Server     string `json:"server"`
	ServerName string `json:"tls-server-name,omitempty"`
	Authority  []byte `json:"certificate-authority-data,omitempty"`
}

func (l *login) credential(ctx context.Context) (*credential, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.current; c != nil && (c.expires.IsZero() || time.Until(c.expires) > expiryMargin) {
		return c, nil
	}
	var err error
	if l.user.Exec != nil {
		l.current, err = l.runPlugin(ctx)
	} else {
		l.current, err = l.read()
	}
	return l.current, err
}

// forget drops a credential that the server has refused.
func (l *login) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = nil
}

func (l *login) read() (*credential, error) {
	token := []byte(l.user.Token)
	cert, certErr := content("client-certificate", l.user.CertData, l.user.CertFile)
	key, keyErr := content("client-key", l.user.KeyData, l.user.KeyFile)
	var tokenErr error
	if l.user.TokenFile != "" {
		token, tokenErr = os.ReadFile(l.user.TokenFile)
	}
	if err := errors.Join(certErr, keyErr, tokenErr); err != nil {
		return nil, err
	}
	return newCredential(string(token), cert, key, time.Now().Add(rereadAfter))
}

func (l *login) runPlugin(ctx context.Context) (*credential, error) {
	p := l.user.Exec
	var asked struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Spec       struct {
			Interactive bool         `json:"interactive"`
			Cluster     *clusterInfo `json:"cluster,omitempty"`
		} `json:"spec"`
	}
	asked.APIVersion, asked.Kind = p.APIVersion, "ExecCredential"
	if p.WantsInfo {
		asked.Spec.Cluster = &l.info
	}
	request, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.Command, p.Args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = slices.Concat(l.pluginEnv, []string{"KUBERNETES_EXEC_INFO=" + string(request)}), &stderr, time.Second
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	printed, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		stderr.WriteString(p.InstallHint)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's plugin %s failed: %w: %s", p.Command, err, clip.Bytes(strings.TrimSpace(stderr.String()), maxMessage, "…"))
	}
	var answer struct {
		Status struct {
			Token, ClientCertificateData, ClientKeyData string
			ExpirationTimestamp                         time.Time
		}
	}
	if json.Unmarshal(printed, &answer) != nil || answer.Status.Token+answer.Status.ClientKeyData == "" {
		return nil, fmt.Errorf("the kubeconfig's plugin %s printed no ExecCredential: see whether kubectl can use it", p.Command)
	}
	given := answer.Status
	return newCredential(given.Token, []byte(given.ClientCertificateData), []byte(given.ClientKeyData), given.ExpirationTimestamp)
}

func newCredential(token string, cert, key []byte, expires time.Time) (*credential, error) {
	c := &credential{token: strings.TrimSpace(token), expires: expires}
	if len(cert)+len(key) == 0 {
		return c, nil
	}
	var err error
	if c.cert, err = tls.X509KeyPair(cert, key); err != nil {
		return nil, fmt.Errorf("the kubeconfig's client certificate: %w", err)
	}
	return c, nil
}
