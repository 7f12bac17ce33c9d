package kubeapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-fleet/drover/internal/text/textfile"
)

const (
	// accountDir is where a pod finds its service account.
	accountDir  = "/var/run/secrets/kubernetes.io/serviceaccount"
	maxFileSize = 16 << 20
)

// Source says where to find a cluster, and how to log in.
type Source struct {
	// Kubeconfigs are merged as kubectl merges them: the first to define a name wins.
	Kubeconfigs []string
	// Context replaces their current one.
	Context string
	// InCluster is the API server's host and port as a pod is told them. It counts if there is no kubeconfig.
	InCluster string
	// Namespace replaces that of the context, or of the pod.
	Namespace string
	// PluginEnv is the environment of a kubeconfig's credential plugin.
	PluginEnv []string
}

type kubeconfig struct {
	CurrentContext            string `yaml:"current-context"`
	Contexts, Clusters, Users []entry
}

// An entry is an item of any of a kubeconfig's three lists.
type entry struct {
	Name    string
	Context struct{ Cluster, User, Namespace string }
	Cluster cluster
	User    user
}

type cluster struct {
	Server        string
	ServerName    string `yaml:"tls-server-name"`
	Insecure      bool   `yaml:"insecure-skip-tls-verify"`
	AuthorityFile string `yaml:"certificate-authority"`
	AuthorityData string `yaml:"certificate-authority-data"`
	Proxy         string `yaml:"proxy-url"`
}

type user struct {
	Token     string
	TokenFile string `yaml:"tokenFile"`
	CertFile  string `yaml:"client-certificate"`
	CertData  string `yaml:"client-certificate-data"`
	KeyFile   string `yaml:"client-key"`
	KeyData   string `yaml:"client-key-data"`
	Exec      *plugin
	As        string
	AsUID     string   `yaml:"as-uid"`
	AsGroups  []string `yaml:"as-groups"`

	// These are read only to be refused.
	Username     string
	AuthProvider struct{ Name string } `yaml:"auth-provider"`
}

// A target is one context, resolved.
type target struct {
	cluster   cluster
	user      user
	namespace string
}

func (s Source) target() (target, error) {
	if len(s.Kubeconfigs) == 0 {
		return s.ownPod()
	}
	var all kubeconfig
	var missing []error
	for _, file := range s.Kubeconfigs {
		one, err := readKubeconfig(file)
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, err)
		} else if err != nil {
			return target{}, err
		}
		all = kubeconfig{cmp.Or(all.CurrentContext, one.CurrentContext), append(all.Contexts, one.Contexts...), append(all.Clusters, one.Clusters...), append(all.Users, one.Users...)}
	}
	if len(missing) == len(s.Kubeconfigs) {
		return target{}, fmt.Errorf("%w: name the kubeconfig in terminal.kubernetes_config", missing[0])
	}
	found, err := all.resolve(cmp.Or(s.Context, all.CurrentContext))
	if err != nil {
		return target{}, fmt.Errorf("the kubeconfig %s %w", strings.Join(s.Kubeconfigs, ", "), err)
	}
	return found, nil
}

func (s Source) ownPod() (target, error) {
	if s.InCluster == "" {
		return target{}, errors.New("there is no ~/.kube/config, and this is no pod: name a kubeconfig in terminal.kubernetes_config")
	}
	namespace, err := os.ReadFile(accountDir + "/namespace")
	if err != nil {
		return target{}, errors.New("this pod has no token for the cluster's API: set sandboxes.enabled in the chart, or give it a service account")
	}
	return target{
		cluster{Server: "https://" + s.InCluster, AuthorityFile: accountDir + "/ca.crt"}, user{TokenFile: accountDir + "/token"}, strings.TrimSpace(string(namespace)),
	}, nil
}

// ReadYAML decodes a file that a person has saved.
func ReadYAML(file string, into any) error {
	if info, err := os.Stat(file); err == nil && info.Size() > maxFileSize {
		return fmt.Errorf("%s is larger than %d MB", file, maxFileSize>>20)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	err = yaml.Unmarshal([]byte(textfile.Clean(data)), into)
	// Such an error quotes the value, which may be a secret.
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		line, _, _ := strings.Cut(wrong.Errors[0], ":")
		return fmt.Errorf("%s, %s: the value is of the wrong kind, or its key comes twice", file, line)
	} else if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// readKubeconfig also resolves the file's paths, which are relative to its folder.
func readKubeconfig(file string) (config kubeconfig, err error) {
	if err := ReadYAML(file, &config); err != nil {
		return config, err
	}
	var paths []*string
	for i := range config.Clusters {
		paths = append(paths, &config.Clusters[i].Cluster.AuthorityFile)
	}
	for i := range config.Users {
		u := &config.Users[i].User
		paths = append(paths, &u.TokenFile, &u.CertFile, &u.KeyFile)
		if u.Exec != nil && strings.Contains(u.Exec.Command, "/") {
			paths = append(paths, &u.Exec.Command)
		}
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return config, err
}

func (k kubeconfig) resolve(name string) (target, error) {
	context, err := find(k.Contexts, "context", name)
	if err != nil {
		return target{}, fmt.Errorf("%w: name one in terminal.kubernetes_context", err)
	}
	server, err := find(k.Clusters, "cluster", context.Context.Cluster)
	var login entry
	if err == nil && context.Context.User != "" {
		login, err = find(k.Users, "user", context.Context.User)
	}
	if err == nil && login.User.Username+login.User.AuthProvider.Name != "" {
		err = fmt.Errorf("logs %q in with a password or an auth-provider, which drover cannot: use a token, a certificate or an exec plugin", login.Name)
	}
	return target{server.Cluster, login.User, context.Context.Namespace}, err
}

func find(entries []entry, kind, name string) (entry, error) {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); i >= 0 {
		return entries[i], nil
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return entry{}, fmt.Errorf("has no %s %q, only %q", kind, name, names)
}

// content returns what a kubeconfig gives either in base64 or as a file, or nil for neither.
func content(field, encoded, file string) (data []byte, err error) {
	switch {
	case encoded != "":
		data, err = base64.StdEncoding.DecodeString(encoded)
	case file != "":
		data, err = os.ReadFile(file)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig's %s: %w", field, err)
	}
	return data, nil
}
