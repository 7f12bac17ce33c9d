package config

import "time"

// Kubernetes holds the settings of the kubernetes backend.
type Kubernetes struct {
	KubernetesConfig       string            `yaml:"kubernetes_config" as:"path" help:"The kubeconfig. Unset: those in KUBECONFIG, or else ~/.kube/config, or else the account of the worker's own pod."`
	KubernetesContext      string            `yaml:"kubernetes_context" help:"The context in it. Unset: the current one."`
	KubernetesNamespace    string            `yaml:"kubernetes_namespace" help:"Where runs' pods are made. Unset: the context's namespace, or that of the worker's own pod."`
	KubernetesImage        string            `yaml:"kubernetes_image" default:"python:3.11-slim" help:"The image of a Kubernetes job that names none."`
	KubernetesRequestRatio float64           `yaml:"kubernetes_request_ratio" default:"0.1" min:"0.001" help:"The part of its limits that a pod reserves on its node, up to 1 for all."`
	KubernetesNodeWait     time.Duration     `yaml:"kubernetes_node_wait" default:"30s" min:"1s" help:"How long a pod may wait for a node with room, before its run is parked and tries again."`
	KubernetesRuntimeClass string            `yaml:"kubernetes_runtime_class" help:"The pods' RuntimeClass, such as gvisor."`
	KubernetesNodeSelector map[string]string `yaml:"kubernetes_node_selector" help:"Labels that their nodes must have."`
	KubernetesTolerations  []string          `yaml:"kubernetes_tolerations" help:"Taints that they tolerate, each KEY, KEY=VALUE, or either with :EFFECT."`
	KubernetesPullSecrets  []string          `yaml:"kubernetes_pull_secrets" help:"Secrets in that namespace with which images are pulled."`
	KubernetesPodTemplate  string            `yaml:"kubernetes_pod_template" as:"path" help:"A YAML file with a pod's metadata and spec, which is merged into each pod."`
}
