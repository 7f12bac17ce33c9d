{{- if .Values.redis.enabled }}
{{- $name := printf "%s-redis" (include "drover.name" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels:
    {{- include "drover.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "drover.selector" . | nindent 4 }}
    app.kubernetes.io/component: redis
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels:
    {{- include "drover.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "drover.selector" . | nindent 6 }}
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        {{- include "drover.selector" . | nindent 8 }}
        app.kubernetes.io/component: redis
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {{ toJson .Values.defaults.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.defaults.nodeSelector }}
      tolerations: {{ toJson .Values.defaults.tolerations }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.image }}
          command: [redis-server]
          args: [
            --port, "6379", --dir, /data, --requirepass, $(REDISCLI_AUTH),
            --appendonly, "yes", --appendfsync, always, --save, "",
            --maxmemory, {{ quote .Values.redis.maxmemory }}, --maxmemory-policy, noeviction,
            --hash-max-listpack-value, "1024",
            ]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: {{ include "drover.secret" . | quote }}, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          livenessProbe:
            tcpSocket: {port: redis}
            failureThreshold: 6
          readinessProbe:
            {{- /* With -e it fails while Redis loads its data. */}}
            exec: {command: [redis-cli, -e, -p, "6379", ping]}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.redis.resources }}
          securityContext: {{ toJson .Values.defaults.securityContext }}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.redis.storage }}}
{{- end }}
