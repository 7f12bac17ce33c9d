package kubernetes

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/internal/scripts"
	"github.com/drover-fleet/drover/internal/text/lazy"
)

const (
	containerName = "sandbox"
	// A volume belongs to root, and git and tar balk at a folder that is another user's. So the
	// working folder and the home are not volumes themselves, but are made inside one.
	filesDir     = "/sandbox"
	workspaceDir = filesDir + "/workspace"
	homeDir      = filesDir + "/home"
	privateDir   = "/.drover"
	stateDir     = privateDir + "/state"

	// mainVariable carries mainScript, which as an argument would fill the output of ps.
	mainVariable = "_d_main"
	// attemptAnnotation is the attempt that made the pod.
	attemptAnnotation = "drover.attempt"
	// userID is set because most images would run as root.
	userID = 1000
)

//go:embed main.sh
var mainScript string

// An object is a part of a manifest. It has no type of its own, since a template may set any field of a pod.
type object = map[string]any

// manifest returns a run's pod: the defaults, the template over them, and over both what the backend relies on.
func (cfg *Config) manifest(name string, spec backends.Spec) (object, error) {
	limits := spec.Resources.Or(cfg.Resources)
	pod, err := cfg.defaults(limits)
	var template object
	if err == nil {
		template, err = readTemplate(cfg.PodTemplate)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", backends.ErrNotSetUp, err)
	}
	return merge(merge(pod, template), essentials(name, spec, cmp.Or(spec.Image, cfg.Image), limits)), nil
}

func (cfg *Config) defaults(limits backends.Resources) (object, error) {
	if cfg.RequestRatio < 0 || cfg.RequestRatio > 1 {
		return nil, fmt.Errorf("terminal.kubernetes_request_ratio is %v: set a part of the limits, up to 1", cfg.RequestRatio)
	}
	var tolerations, pullSecrets []any
	for _, text := range cfg.Tolerations {
		toleration, err := parseToleration(text)
		if err != nil {
			return nil, err
		}
		tolerations = append(tolerations, toleration)
	}
	for _, name := range cfg.PullSecrets {
		pullSecrets = append(pullSecrets, object{"name": name})
	}
	selector := object{}
	for key, value := range cfg.NodeSelector {
		selector[key] = value
	}
	spec := object{
		"automountServiceAccountToken": false, "enableServiceLinks": false, "terminationGracePeriodSeconds": 1,
		"securityContext": object{"runAsNonRoot": true, "runAsUser": userID, "runAsGroup": userID, "seccompProfile": object{"type": "RuntimeDefault"}},
		"nodeSelector":    selector, "tolerations": tolerations, "imagePullSecrets": pullSecrets,
		"containers": []any{object{
			"name":            containerName,
			"securityContext": object{"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": object{"drop": []any{"ALL"}}},
			"resources":       object{"requests": quantities(limits, cmp.Or(cfg.RequestRatio, 1))},
			// The image has no name for this user, and many programs ask for one.
			"env":          []any{object{"name": "USER", "value": "drover"}},
			"volumeMounts": []any{mount("tmp", "/tmp"), mount("var-tmp", "/var/tmp")},
		}},
		"volumes": []any{emptyDir("tmp", ""), emptyDir("var-tmp", "")},
	}
	if cfg.RuntimeClass != "" {
		spec["runtimeClassName"] = cfg.RuntimeClass
	}
	return object{"spec": spec}, nil
}

func essentials(name string, spec backends.Spec, image string, limits backends.Resources) object {
	return object{
		"apiVersion": "v1", "kind": "Pod",
		"metadata": object{
			"name": name,
			// The chart's NetworkPolicy selects pods by the first.
			"labels":      object{"app.kubernetes.io/name": "drover-sandbox", hardened.StoreLabel: labelValue(spec.Store), hardened.RunLabel: labelValue(spec.Run)},
			"annotations": object{hardened.StoreLabel: spec.Store, hardened.RunLabel: spec.Run, attemptAnnotation: strconv.FormatInt(spec.Attempt, 10)},
		},
		"spec": object{
			// A container that started again would have the files, but none of the processes that they speak of.
			"restartPolicy": "Never",
			"containers": []any{object{
				"name": containerName, "image": image, "resources": object{"limits": quantities(limits, 1)},
				"command": []any{"/bin/sh", "-c", `eval "$` + mainVariable + `"`}, "workingDir": "/",
				"env":                      []any{object{"name": mainVariable, "value": scripts.Compact(mainScript)}},
				"lifecycle":                object{"preStop": object{"exec": object{"command": []any{"/bin/sh", "-c", "echo 1<>" + privateDir + "/stop"}}}},
				"terminationMessagePolicy": "FallbackToLogsOnError",
				"volumeMounts":             []any{mount("files", filesDir), mount("state", privateDir)},
			}},
			// The state of shells holds the run's secrets, which thus stay off the node's disk.
			"volumes": []any{emptyDir("files", ""), emptyDir("state", "Memory")},
		},
	}
}

const volumePrefix = "drover-"

func mount(name, dir string) object { return object{"name": volumePrefix + name, "mountPath": dir} }

func emptyDir(name, medium string) object {
	return object{"name": volumePrefix + name, "emptyDir": object{"medium": medium}}
}

// quantities returns that part of each limit that is set.
func quantities(limits backends.Resources, part float64) object {
	all := object{}
	set := func(name string, amount float64, unit string) {
		if amount > 0 {
			all[name] = fmt.Sprintf("%.0f%s", max(1, math.Round(amount*part)), unit)
		}
	}
	set("cpu", limits.CPU*1000, "m")
	set("memory", float64(limits.MemoryMB), "Mi")
	set("ephemeral-storage", float64(limits.DiskMB), "Mi")
	return all
}

// parseToleration reads a taint as kubectl taint takes it. A part that is left out matches anything.
func parseToleration(text string) (object, error) {
	taint, effect, hasEffect := strings.Cut(text, ":")
	key, value, hasValue := strings.Cut(taint, "=")
	effects := []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	known := slices.IndexFunc(effects, func(name string) bool { return strings.EqualFold(name, effect) })
	if key == "" || hasEffect && known < 0 {
		return nil, fmt.Errorf("terminal.kubernetes_tolerations: %.80q is not KEY or KEY=VALUE, with an optional :%s", text, strings.Join(effects, " or :"))
	}
	toleration := object{"key": key, "operator": "Exists"}
	if hasValue {
		toleration["operator"], toleration["value"] = "Equal", value
	}
	if hasEffect {
		toleration["effect"] = effects[known]
	}
	return toleration, nil
}

var validLabel = lazy.Regexp(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)

// labelValue is the text, or its hash if a label cannot hold it. The annotation of the same name has it whole.
func labelValue(text string) string {
	if validLabel().MatchString(text) {
		return text
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))
}
