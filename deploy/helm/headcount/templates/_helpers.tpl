{{- define "headcount.name" -}}
{{- $name := ternary .Release.Name (printf "%s-headcount" .Release.Name) (contains "headcount" .Release.Name) -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* The domain under which each node has its own name. */}}
{{- define "headcount.domain" -}}
{{ include "headcount.name" . }}-nodes.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "headcount.scheme" -}}
{{ ternary "https" "http" .Values.tls.enabled }}
{{- end }}

{{- define "headcount.tokenSecret" -}}
{{ .Values.auth.existingSecret | default (printf "%s-tokens" (include "headcount.name" .)) }}
{{- end }}

{{- define "headcount.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "headcount.name" .)) }}
{{- end }}

{{/* Selects coordinators and workers alike. */}}
{{- define "headcount.nodes" -}}
app.kubernetes.io/name: headcount
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ NAME_SUFFIX). */}}
{{- define "headcount.metadata" -}}
{{- $ := first . -}}
name: {{ include "headcount.name" $ }}{{ last . }}
namespace: {{ $.Release.Namespace }}
labels:
  {{- include "headcount.nodes" $ | nindent 2 }}
  app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* The data of one of our Secrets if it exists, so that an upgrade keeps it. Takes (list $ NAME). */}}
{{- define "headcount.kept" -}}
{{- with (lookup "v1" "Secret" (first .).Release.Namespace (last .)).data }}{{ toYaml . }}{{ end }}
{{- end }}

{{- define "headcount.podSecurity" -}}
automountServiceAccountToken: false
# A Service named headcount would otherwise set HEADCOUNT_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "headcount.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* The variables that every node has. */}}
{{- define "headcount.settings" -}}
{{- $name := include "headcount.name" . -}}
HEADCOUNT_LISTEN: 0.0.0.0:7433
HEADCOUNT_ADVERTISE: $(POD_NAME).{{ include "headcount.domain" . }}:7433
HEADCOUNT_LOG_FORMAT: {{ .Values.logFormat }}
HEADCOUNT_TOKEN_FILE: /etc/headcount/tokens/token
HEADCOUNT_READ_TOKEN_FILE: /etc/headcount/tokens/read-token
AWS_REGION: {{ .Values.s3.region | quote }}
{{- if .Values.trial.enabled }}
HEADCOUNT_DATA: s3://headcount/data
HEADCOUNT_ETCD: http://{{ $name }}-etcd:2379
AWS_ENDPOINT: http://{{ $name }}-minio:9000
{{- else }}
{{- $hint := "or try the chart with --values values-trial.yaml" }}
HEADCOUNT_DATA: {{ .Values.data | required (print "set data to s3://BUCKET/PREFIX, " $hint) | quote }}
HEADCOUNT_ETCD: {{ join "," .Values.etcd.endpoints | required (print "set etcd.endpoints, " $hint) | quote }}
{{- with .Values.s3.endpoint }}
AWS_ENDPOINT: {{ quote . }}
{{- end }}
{{- end }}
{{- if .Values.tls.enabled }}
HEADCOUNT_TLS_CA: /etc/headcount/tls/ca.crt
HEADCOUNT_TLS_CERT: /etc/headcount/tls/tls.crt
HEADCOUNT_TLS_KEY: /etc/headcount/tls/tls.key
{{- else }}
HEADCOUNT_ALLOW_PLAINTEXT: "true"
{{- end }}
{{- if .Values.etcd.tlsSecret }}
HEADCOUNT_ETCD_CA: /etc/headcount/etcd/ca.crt
HEADCOUNT_ETCD_CERT: /etc/headcount/etcd/tls.crt
HEADCOUNT_ETCD_KEY: /etc/headcount/etcd/tls.key
{{- end }}
{{- end }}
