{{- $members := .Values.etcd.endpoints }}
{{- if not $members }}
{{- range until 3 }}
{{- $members = append $members (printf "https://%s-etcd-%d.%s-etcd:2379" $.Release.Name . $.Release.Name) }}
{{- end }}
{{- end }}
{{- if gt (int .Values.registry.replicas) 3 }}
{{- fail "registry.replicas is 3 at most: these registries advertise no address, and a router tries three to find the leader" }}
{{- end }}
{{- $settings := dict "etcd" (join "," $members) }}
{{- include "skillway.deployment" (dict "root" . "part" "registry" "role" "registry" "values" .Values.registry "port" 7410 "settings" $settings) }}
---
apiVersion: v1
kind: Service
{{ include "skillway.metadata" (list . "registry") }}
spec:
  clusterIP: None
  selector: {{- include "skillway.labels" (list . "registry") | nindent 4 }}
  ports:
    - {name: grpc, port: 7410}
