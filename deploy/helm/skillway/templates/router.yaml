{{- $settings := dict "http" "0.0.0.0:7401" }}
{{- include "skillway.deployment" (dict "root" . "part" "router" "role" "router" "values" .Values.router "port" 7400 "settings" $settings) }}
---
apiVersion: v1
kind: Service
{{ include "skillway.metadata" (list . "router") }}
spec:
  {{- with .Values.router.service }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  selector: {{- include "skillway.labels" (list . "router") | nindent 4 }}
  ports:
    - {name: grpc, port: 7400}
    - {name: http, port: 7401}
