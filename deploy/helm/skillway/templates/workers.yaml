{{- range $group, $own := .Values.workers }}
{{- $values := mergeOverwrite (deepCopy $.Values.worker) $own }}
{{- if $values.enabled }}
{{- $part := printf "worker-%s" $group }}
{{- $scaling := $values.autoscaling }}
{{- $settings := dict "advertise" "$(POD_IP)" }}
---
{{ include "skillway.deployment" (dict "root" $ "part" $part "role" "worker" "values" $values "port" 7420 "settings" $settings) }}
{{- if eq $scaling.by "cpu" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "skillway.metadata" (list $ $part) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-{{ $part }}}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ $scaling.cpuPercent }}}}
{{- else if eq $scaling.by "calls" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "skillway.metadata" (list $ $part) }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $part }}}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  pollingInterval: 2
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "scaling by calls needs autoscaling.prometheus" $scaling.prometheus | quote }}
        query: {{ printf "sum(skillway_waiting_calls{skill=~%q}) + sum(skillway_running_calls{skill=~%q})" $scaling.skills $scaling.skills | quote }}
        threshold: {{ $scaling.callsPerWorker | quote }}
{{- else if ne $scaling.by "none" }}
{{- fail (printf "workers.%s.autoscaling.by must be none, cpu or calls" $group) }}
{{- end }}
{{- end }}
{{- end }}
