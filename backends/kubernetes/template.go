package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/backends/kubernetes/internal/kubeapi"
)

// readTemplate reads the file for each pod, so that a change needs no restart. It returns nil for no file.
func readTemplate(file string) (template object, err error) {
	if file == "" {
		return nil, nil
	}
	if err := kubeapi.ReadYAML(file, &template); err != nil {
		return nil, fmt.Errorf("terminal.kubernetes_pod_template: %w", err)
	}
	if err := checkTemplate(template); err != nil {
		return nil, fmt.Errorf("terminal.kubernetes_pod_template: %s: %w", file, err)
	}
	return template, nil
}

// checkTemplate refuses what would break the backend. The API server checks all else.
func checkTemplate(template object) error {
	for key, value := range template {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec"}, key) || key == "kind" && value != "Pod" {
			return fmt.Errorf("its %q is not a pod's: give it a pod's metadata and spec", key)
		}
	}
	var pod struct {
		Spec struct {
			Containers []struct {
				Name, Image  string
				VolumeMounts []struct{ MountPath string }
			}
		}
	}
	encoded, err := json.Marshal(template)
	if err != nil {
		return errors.New("it has a key that is no text, or a number that JSON cannot hold: put that in quotes")
	}
	if err := json.Unmarshal(encoded, &pod); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("its %s cannot be a %s", strings.ToLower(wrong.Field), wrong.Value)
		}
		return err
	}
	for _, c := range pod.Spec.Containers {
		if c.Name != containerName {
			if c.Image == "" {
				return fmt.Errorf("the container %q has no image: to change the one in which commands run, name it %q", c.Name, containerName)
			}
			continue
		}
		for _, m := range c.VolumeMounts {
			// Restoring a checkpoint would empty such a volume.
			if dir := path.Join("/", m.MountPath) + "/"; strings.HasPrefix(dir, filesDir+"/") || strings.HasPrefix(dir, privateDir+"/") {
				return fmt.Errorf("it mounts a volume at %s, among drover's own files: choose a path outside %s and %s", m.MountPath, filesDir, privateDir)
			}
		}
	}
	return nil
}

// merge returns base with over laid on it, and changes neither. Objects merge by key, and null removes a
// key. The items of lists merge by their mountPath or name, and those that have neither are added.
func merge(base, over object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range over {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			below, _ := merged[key].(object)
			merged[key] = merge(below, value)
		case []any:
			below, _ := merged[key].([]any)
			merged[key] = mergeLists(below, value)
		default:
			merged[key] = value
		}
	}
	return merged
}

// mergeLists lets a list of plain values, such as a command, replace the one below. So does an empty one.
func mergeLists(base, over []any) []any {
	if !slices.ContainsFunc(over, func(item any) bool { _, is := item.(object); return is }) {
		return over
	}
	merged := slices.Clone(base)
	for _, item := range over {
		id := identity(item)
		if i := slices.IndexFunc(merged, func(below any) bool { return id != "" && identity(below) == id }); i >= 0 {
			merged[i] = merge(merged[i].(object), item.(object))
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}

func identity(item any) string {
	fields, _ := item.(object)
	if dir, ok := fields["mountPath"].(string); ok {
		return dir
	}
	name, _ := fields["name"].(string)
	return name
}
