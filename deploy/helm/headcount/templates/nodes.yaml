{{- $name := include "headcount.name" . }}
{{- $scheme := include "headcount.scheme" . | upper }}
{{- $secrets := dict "tokens" (include "headcount.tokenSecret" .) }}
{{- if .Values.tls.enabled }}{{ $_ := set $secrets "tls" (include "headcount.tlsSecret" .) }}{{ end }}
{{- with .Values.etcd.tlsSecret }}{{ $_ := set $secrets "etcd" . }}{{ end }}
{{- range $role := list "coordinator" "worker" }}
{{- $values := get $.Values $role }}
{{- $settings := include "headcount.settings" $ | fromYaml }}
{{- if $values.cache }}
{{- $_ := set $settings "HEADCOUNT_ID" "$(POD_NAME)" }}
{{- $_ := set $settings "HEADCOUNT_CACHE_DIR" "/var/cache/headcount" }}
{{- $_ := set $settings "HEADCOUNT_CACHE_SIZE" $values.cache.size }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "headcount.metadata" (list $ (print "-" $role)) | nindent 2 }}
spec:
  serviceName: {{ $name }}-nodes
  replicas: {{ $values.replicas }}
  minReadySeconds: {{ $values.minReadySeconds }}
  podManagementPolicy: Parallel
  updateStrategy: { type: RollingUpdate }
  selector:
    matchLabels: &{{ $role }}
      {{- include "headcount.nodes" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels: *{{ $role }}
    spec:
      {{- include "headcount.podSecurity" $ | nindent 6 }}
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: {{ $.Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *{{ $role }}
      containers:
        - name: {{ $role }}
          image: {{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [headcount, {{ $role }}]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- range $variable, $value := mergeOverwrite $settings $values.env }}
            - name: {{ $variable }}
              value: {{ quote $value }}
            {{- end }}
          {{- with ternary (print $name "-minio") $.Values.s3.existingSecret $.Values.trial.enabled }}
          envFrom:
            - secretRef: { name: {{ . }} }
          {{- end }}
          ports:
            - { name: grpc, containerPort: 7433 }
          startupProbe:
            httpGet: { path: /livez, port: grpc, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /livez, port: grpc, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: grpc, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
          {{- if eq $role "coordinator" }}
          lifecycle:
            # The Service goes on sending new connections for a moment after a pod is deleted.
            preStop:
              sleep: { seconds: 5 }
          {{- end }}
          resources: {{ toJson $values.resources }}
          {{- include "headcount.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- range $volume, $_ := $secrets }}
            - { name: {{ $volume }}, mountPath: /etc/headcount/{{ $volume }}, readOnly: true }
            {{- end }}
            {{- if $values.cache }}
            - { name: cache, mountPath: /var/cache/headcount }
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- range $volume, $secret := $secrets }}
        - name: {{ $volume }}
          secret: { secretName: {{ $secret }}, defaultMode: 0440 }
        {{- end }}
  {{- with $values.cache }}
  {{- if not .persistent }}
        - name: cache
          emptyDir: { sizeLimit: {{ .volumeSize }} }
  {{- else }}
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Delete, whenScaled: Delete }
  volumeClaimTemplates:
    - metadata: { name: cache }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storageClass }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: { storage: {{ .volumeSize }} }
  {{- end }}
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headcount.metadata" (list $ (print "-" $role)) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headcount.nodes" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
{{- end }}
