{{/* Takes (list $ part). */}}
{{- define "skillway.labels" -}}
app.kubernetes.io/name: skillway
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ part). */}}
{{- define "skillway.metadata" -}}
metadata:
  name: {{ (first .).Release.Name }}-{{ last . }}
  labels: {{- include "skillway.labels" . | nindent 4 }}
{{- end }}

{{/* Takes (list $ part). */}}
{{- define "skillway.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "skillway.metadata" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "skillway.labels" . | nindent 6 }}
{{- end }}

{{/* What every pod's spec has. Takes (list $ part). */}}
{{- define "skillway.pod" -}}
automountServiceAccountToken: false
# Service links would set SKILLWAY_* variables of their own.
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "skillway.labels" . | nindent 8 }}
{{- end }}

{{- define "skillway.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list $ folder). */}}
{{- define "skillway.secretVolume" -}}
- name: {{ last . }}
  secret:
    secretName: {{ (first .).Values.secretPrefix | default (first .).Release.Name }}-{{ last . }}
    defaultMode: 288 # 0440
{{- end }}
