{{/*
A Deployment of one of the servers, with its disruption budget. Takes a dict: root, part, role (the command), values
(the part's), port, and the role's own settings.
*/}}
{{- define "skillway.deployment" -}}
{{- $part := list .root .part }}
{{- $secrets := eq .role "worker" | ternary (list .role) (list .role "credentials") }}
{{- $settings := dict "config" (printf "/etc/skillway/%s/%s.toml" .role .role) "listen" (printf "0.0.0.0:%d" .port) }}
{{- if ne .role "registry" }}
{{- $_ := set $settings "registry" (printf "https://%s-registry:7410" .root.Release.Name) }}
{{- $_ := set $settings "drain-time" (printf "%vs" .root.Values.drainSeconds) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "skillway.metadata" $part }}
spec:
  {{- if eq (dig "autoscaling" "by" "none" .values) "none" }}
  replicas: {{ .values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Time for the name to resolve to a new pod before an old one goes.
  minReadySeconds: {{ eq .role "worker" | ternary 0 30 }}
  selector:
    matchLabels: {{- include "skillway.labels" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillway.labels" $part | nindent 8 }}
      annotations: {{ .values.podAnnotations | default dict | toJson }}
    spec:
      {{- include "skillway.pod" $part | nindent 6 }}
      nodeSelector: {{ .values.nodeSelector | default dict | toJson }}
      tolerations: {{ .values.tolerations | default list | toJson }}
      terminationGracePeriodSeconds: {{ add .root.Values.drainSeconds 15 }}
      {{- if .values.sandbox }}
      hostUsers: false
      {{- end }}
      containers:
        - name: {{ .role }}
          image: {{ .values.image | default .root.Values.image | quote }}
          # A server prints one line, once it is ready.
          command: [sh, -c, 'exec skillway "$@" >/tmp/ready', skillway]
          args: {{ prepend (.values.paths | default list) .role | toJson }}
          envFrom: {{ .values.envFrom | default list | toJson }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- range $name, $value := mergeOverwrite $settings .settings .values.settings }}
            - name: SKILLWAY_{{ $name | upper | replace "-" "_" }}
              value: {{ kindIs "float64" $value | ternary (toJson $value) $value | quote }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: {{ .port }}}
          {{- if eq .role "router" }}
            - {name: http, containerPort: 7401}
          readinessProbe: {httpGet: {path: /readyz, port: 7401, scheme: HTTPS}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: 7401, scheme: HTTPS}, failureThreshold: 6, timeoutSeconds: 5}
          {{- else }}
          startupProbe: {exec: {command: [test, -s, /tmp/ready]}, periodSeconds: 1, failureThreshold: 600}
          livenessProbe: {tcpSocket: {port: {{ .port }}}, failureThreshold: 6}
          {{- end }}
          {{- if ne .role "worker" }}
          # Serves on until the Service has dropped the pod.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
          {{- end }}
          resources: {{ toJson .values.resources }}
          securityContext:
            {{- include "skillway.confinement" . | nindent 12 }}
            {{- if .values.sandbox }}
            procMount: Unmasked
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/skillway}
            - {name: tmp, mountPath: /tmp}
            {{- range $secrets }}
            - {name: {{ . }}, mountPath: /etc/skillway/{{ . }}, readOnly: true}
            {{- end }}
            {{- range .values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range $secrets }}
        {{- include "skillway.secretVolume" (list $.root .) | nindent 8 }}
        {{- end }}
        {{- range .values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
{{ include "skillway.disruptionBudget" $part }}
{{- end }}
