{{- if not .Values.etcd.endpoints }}
{{- $part := list . "etcd" }}
{{- $name := printf "%s-etcd" .Release.Name }}
{{- $peers := list }}
{{- range until 3 }}
{{- $peers = append $peers (printf "%s-%d=https://%s-%d.%s:2380" $name . $name . $name) }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "skillway.metadata" $part }}
spec:
  serviceName: {{ $name }}
  replicas: 3
  # No member is ready until two have started.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "skillway.labels" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skillway.labels" $part | nindent 8 }}
    spec:
      {{- include "skillway.pod" $part | nindent 6 }}
      containers:
        - name: etcd
          image: {{ .Values.etcd.image | default .Values.image | quote }}
          command: [etcd]
          args:
            - --name=$(POD_NAME)
            - --data-dir=/var/lib/etcd/data
            - --initial-cluster={{ join "," $peers }}
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://$(POD_NAME).{{ $name }}:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://$(POD_NAME).{{ $name }}:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --auto-compaction-retention={{ .Values.etcd.compactionRetention }}
            {{- range list "" "peer-" }}
            - --{{ . }}client-cert-auth
            - --{{ . }}trusted-ca-file=/etc/skillway/etcd/ca.pem
            - --{{ . }}cert-file=/etc/skillway/etcd/server.pem
            - --{{ . }}key-file=/etc/skillway/etcd/server.key
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          readinessProbe: {httpGet: {path: /health, port: 2381, scheme: HTTP}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson .Values.etcd.resources }}
          securityContext: {{- include "skillway.confinement" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
            - {name: etcd, mountPath: /etc/skillway/etcd, readOnly: true}
      volumes: {{- include "skillway.secretVolume" $part | nindent 8 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.etcd.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.etcd.storage }}}}
---
apiVersion: v1
kind: Service
{{ include "skillway.metadata" $part }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "skillway.labels" $part | nindent 4 }}
  ports:
    - {name: client, port: 2379}
    - {name: peer, port: 2380}
---
{{ include "skillway.disruptionBudget" $part }}
{{- end }}
