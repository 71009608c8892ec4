{{- if .Values.trial.enabled }}
{{- $name := include "headcount.name" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headcount.metadata" (list . "-minio") | nindent 2 }}
data:
  {{- with include "headcount.kept" (list . (print $name "-minio")) }}
  {{- nindent 2 . }}
  {{- else }}
  AWS_ACCESS_KEY_ID: {{ b64enc "headcount" }}
  AWS_SECRET_ACCESS_KEY: {{ randAlphaNum 40 | b64enc }}
  {{- end }}
{{- range $part, $port := dict "etcd" 2379 "minio" 9000 }}
{{- $labels := toJson (dict "app.kubernetes.io/name" $part "app.kubernetes.io/instance" $.Release.Name) }}
{{- $metadata := include "headcount.metadata" (list $ (print "-" $part)) | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- $metadata }}
spec:
  selector: {{ $labels }}
  ports: [{ port: {{ $port }} }]
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- $metadata }}
spec:
  podSelector:
    matchLabels: {{ $labels }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: {{ $port }} }]
      from:
        - podSelector:
            matchLabels:
              {{- include "headcount.nodes" $ | nindent 14 }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata }}
spec:
  serviceName: {{ $name }}-{{ $part }}
  replicas: 1
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      {{- include "headcount.podSecurity" $ | nindent 6 }}
      containers:
        - name: {{ $part }}
          {{- if eq $part "etcd" }}
          image: {{ $.Values.trial.etcdImage }}
          command:
            - etcd
            - --data-dir=/var/lib/etcd/member-data
            - --listen-client-urls=http://0.0.0.0:2379
            - --advertise-client-urls=http://{{ $name }}-etcd:2379
            - --listen-peer-urls=http://localhost:2380
            - --auto-compaction-retention=1h
          readinessProbe:
            httpGet: { path: /health, port: 2379 }
          {{- else }}
          image: {{ $.Values.trial.minioImage }}
          command:
            - sh
            - -c
            - mkdir -p /var/lib/minio/headcount && exec minio server --address 0.0.0.0:9000 /var/lib/minio
          envFrom:
            - secretRef: { name: {{ $name }}-minio }
          env:
            - { name: MINIO_ROOT_USER, value: $(AWS_ACCESS_KEY_ID) }
            - { name: MINIO_ROOT_PASSWORD, value: $(AWS_SECRET_ACCESS_KEY) }
            - { name: MINIO_BROWSER, value: "off" }
            - { name: MINIO_UPDATE, value: "off" }
            - { name: HOME, value: /tmp }
          readinessProbe:
            httpGet: { path: /minio/health/ready, port: 9000 }
          {{- end }}
          resources:
            requests: { cpu: 100m, memory: 512Mi }
          {{- include "headcount.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: data, mountPath: /var/lib/{{ $part }} }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: {{ ternary "1Gi" $.Values.trial.volumeSize (eq $part "etcd") }} }
{{- end }}
{{- end }}
