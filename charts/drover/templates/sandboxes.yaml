{{- with $namespace := include "drover.sandboxNamespace" . }}
{{- $name := include "drover.name" $ }}
{{- $sandboxes := $.Values.sandboxes }}
{{- if not $sandboxes.networkPolicy }}
{{- fail "sandboxes lacks its defaults: upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
{{- if eq $namespace $.Release.Namespace }}
{{- fail "sandboxes.namespace is the release's, whose Secrets and pods the workers could then use: give sandboxes a namespace of their own" }}
{{- end }}
{{- /* Releases of one name in several namespaces may share that of the sandboxes. */}}
{{- $shared := printf "%s-%s" $.Release.Namespace $name }}
{{- if $sandboxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ $sandboxes.podSecurityLevel }}
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-worker
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-sandbox
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
data:
  pod.yaml: |
    {{- toYaml ($sandboxes.podTemplate | default dict) | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $shared }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $shared }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $shared }}}
{{- $accounts := list }}
{{- range include "drover.roles" $ | fromYaml }}
{{- if eq .command "worker" }}
{{- $accounts = append $accounts (.serviceAccountName | default (printf "%s-worker" $name)) }}
{{- end }}
{{- end }}
subjects:
  {{- range uniq $accounts }}
  - {kind: ServiceAccount, name: {{ quote . }}, namespace: {{ quote $.Release.Namespace }}}
  {{- end }}
{{- with $sandboxes.quota }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ $shared }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
spec:
  hard: {{ toJson . }}
{{- end }}
{{- if $sandboxes.disruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $shared }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
spec:
  {{- /* Pods without a controller can have no maxUnavailable, so this asks for more than there ever are. */}}
  minAvailable: 1000000
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: drover-sandbox}
{{- end }}
{{- if $sandboxes.networkPolicy.enabled }}
{{- $blocked := dict "0.0.0.0/0" list "::/0" list }}
{{- range $sandboxes.networkPolicy.blockedCIDRs }}
{{- $all := contains ":" . | ternary "::/0" "0.0.0.0/0" }}
{{- $_ := set $blocked $all (append (get $blocked $all) .) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $shared }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: drover-sandbox}
  {{- /* An exec comes through the kubelet, and so needs no way in. */}}
  policyTypes: [Ingress, Egress]
  egress:
    {{- /* Clusters differ in where their DNS is: in a pod, on the node, or outside. */}}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $all, $except := $blocked }}
    {{- if not (has $all $except) }}
    - to: [{ipBlock: {cidr: {{ quote $all }}, except: {{ toJson $except }}}}]
    {{- end }}
    {{- end }}
    {{- range $sandboxes.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
