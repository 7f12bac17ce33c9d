{{- $name := include "drover.name" . }}
{{- /* An upgrade with --reuse-values from the first release has no such values. */}}
{{- $blobs := .Values.blobs | default dict }}
{{- $blobsURL := $blobs.url | default ($blobs.existingClaim | empty | ternary "" "file:///var/lib/drover-blobs") }}
{{- $sandboxes := include "drover.sandboxNamespace" . }}
{{- range $component, $role := include "drover.roles" . | fromYaml }}
{{- $isWorker := eq $role.command "worker" }}
{{- $makesPods := and $isWorker $sandboxes }}
{{- $port := eq $role.command "server" | ternary 7420 7421 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $component }}
  labels:
    {{- include "drover.labels" $ | nindent 4 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $role) }}
  replicas: {{ int $role.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "drover.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels:
        {{- include "drover.selector" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
      annotations:
        {{- merge (dict "checksum/config" (toYaml $.Values.config | sha256sum)) $role.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- /* After its drain, a worker interrupts what is left, hands its runs back and stops its MCP servers. */}}
      terminationGracePeriodSeconds: {{ add ($role.drainSeconds | default 0) 30 }}
      {{- /* Service links would add variables that start with DROVER_. */}}
      enableServiceLinks: false
      {{- with $role.serviceAccountName | default (empty $makesPods | ternary "" (printf "%s-worker" $name)) }}
      serviceAccountName: {{ quote . }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      securityContext: {{ toJson $role.podSecurityContext }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $role.nodeSelector }}
      tolerations: {{ toJson $role.tolerations }}
      affinity: {{ toJson $role.affinity }}
      containers:
        - name: drover
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [{{ $role.command }}]
          {{- with $.Values.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          env:
            - {name: HOME, value: /home/drover}
            - {name: DROVER_HOME, value: /var/lib/drover}
            - name: DROVER_REDIS_URL
              valueFrom:
                secretKeyRef: {name: {{ include "drover.secret" $ | quote }}, key: redis-url}
            - name: DROVER_API_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ include "drover.secret" $ | quote }}, key: api-token}
            - {name: {{ eq $role.command "server" | ternary "DROVER_LISTEN" "DROVER_MONITOR_LISTEN" }}, value: ":{{ $port }}"}
            {{- with $blobsURL }}
            - {name: DROVER_BLOBS_URL, value: {{ quote . }}}
            {{- end }}
            {{- with $blobs.redisMaxMB }}
            - {name: DROVER_BLOBS_REDIS_MAX_MB, value: "{{ int . }}"}
            {{- end }}
            {{- if $isWorker }}
            - {name: DROVER_WORKER_QUEUES, value: {{ join "," $role.queues | quote }}}
            - {name: DROVER_CONCURRENCY, value: "{{ int $role.concurrency }}"}
            - {name: DROVER_WORKER_DRAIN_TIMEOUT, value: "{{ int $role.drainSeconds }}s"}
            {{- end }}
            {{- if $makesPods }}
            {{- $settings := dict "TERMINAL_KUBERNETES_NAMESPACE" $sandboxes "TERMINAL_KUBERNETES_POD_TEMPLATE" "/etc/drover/pod.yaml" }}
            {{- if not (dig "terminal" "backend" "" $.Values.config) }}
            {{- $_ := set $settings "TERMINAL_BACKEND" "kubernetes" }}
            {{- end }}
            {{- /* A job on the local backend could read the worker's token, and reach Redis. */}}
            {{- if not (dig "worker" "backends" "" $.Values.config) }}
            {{- $_ := set $settings "DROVER_WORKER_BACKENDS" (list "kubernetes" (dig "terminal" "backend" "" $.Values.config) | compact | uniq | join ",") }}
            {{- end }}
            {{- range $role.env }}
            {{- $_ := unset $settings .name }}
            {{- end }}
            {{- range $variable, $value := $settings }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- range $role.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 2
          resources: {{ toJson $role.resources }}
          securityContext: {{ toJson $role.securityContext }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/drover}
            - {name: config, mountPath: /var/lib/drover/config.yaml, subPath: config.yaml, readOnly: true}
            - {name: home, mountPath: /home/drover}
            - {name: tmp, mountPath: /tmp}
            {{- if $blobs.existingClaim }}
            - {name: blobs, mountPath: /var/lib/drover-blobs}
            {{- end }}
            {{- if $makesPods }}
            - {name: sandbox-template, mountPath: /etc/drover, readOnly: true}
            {{- end }}
            {{- range $role.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with $role.existingClaim }}
        - {name: state, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with $blobs.existingClaim }}
        - {name: blobs, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- if $makesPods }}
        - {name: sandbox-template, configMap: {name: {{ $name }}-sandbox}}
        {{- end }}
        {{- range $role.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
