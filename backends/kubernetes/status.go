package kubernetes

import (
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/backends"
	"github.com/drover-fleet/drover/backends/internal/hardened"
	"github.com/drover-fleet/drover/backends/kubernetes/internal/kubeapi"
	"github.com/drover-fleet/drover/internal/text/clip"
)

// ownContainer returns the status of the one in which commands run, or the zero value.
func ownContainer(pod *kubeapi.Pod) kubeapi.ContainerStatus {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == containerName {
			return c
		}
	}
	return kubeapi.ContainerStatus{}
}

// ending says how a pod has ended or is ending, and is empty for any other.
func ending(pod *kubeapi.Pod) string {
	ended := ownContainer(pod).State.Terminated
	switch disruption := pod.Condition("DisruptionTarget"); {
	case pod.Status.Phase == "Failed" && pod.Status.Reason != "":
		return "was ended by its node: " + explain(pod.Status.Reason, pod.Status.Message)
	case pod.Metadata.DeletionTimestamp != "" && disruption.Status == "True":
		return "was evicted: " + explain(disruption.Reason, disruption.Message)
	case pod.Metadata.DeletionTimestamp != "":
		return "was deleted"
	case ended != nil && ended.ExitCode == 0:
		// Only the preStop hook ends it so. A node sometimes reports its own eviction as such a success.
		return "was ended by its node with no reason given, as can happen when it passes its disk limit"
	case ended != nil:
		return fmt.Sprintf("ended with status %d: %s", ended.ExitCode, explain(ended.Reason, ended.Message))
	case pod.Status.Phase == "Failed", pod.Status.Phase == "Succeeded":
		return "has ended"
	}
	return ""
}

// isOnLostNode reports whether the cluster has marked a pod as not ready while its container was last seen to be so.
// Only the loss of its node does that, since the node itself would have changed both.
func isOnLostNode(pod *kubeapi.Pod) bool {
	return pod.Condition("Ready").Status == "False" && pod.Condition("ContainersReady").Status == "True"
}

// explain joins the cluster's reason and its message.
func explain(reason, message string) string {
	return clip.Bytes(strings.TrimSuffix(reason+": "+strings.TrimSpace(message), ": "), 1000, "…")
}

func infoOf(spec backends.Spec, pod *kubeapi.Pod) backends.Info {
	image := ownContainer(pod).ImageID
	return backends.Info{
		WorkDir: hardened.Resolve(spec.Dir, workspaceDir, homeDir), StateDir: stateDir,
		Isolated: isIsolated(pod), ImageDigest: image[strings.LastIndex(image, "@")+1:],
	}
}

// isIsolated is false if a template or the cluster has given the pod a way to the node, or to files that outlast it.
func isIsolated(pod *kubeapi.Pod) bool {
	for _, volume := range pod.Spec.Volumes {
		for key := range volume {
			switch key {
			case "name", "emptyDir", "ephemeral", "configMap", "secret", "downwardAPI", "projected", "image":
			default:
				return false
			}
		}
	}
	for _, c := range pod.Spec.Containers {
		if c.SecurityContext.Privileged {
			return false
		}
	}
	return !pod.Spec.HostPID
}
