{{- $name := include "headcount.name" . }}
{{- if not .Values.auth.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "headcount.metadata" (list . "-tokens") | nindent 2 }}
data:
  {{- with include "headcount.kept" (list . (print $name "-tokens")) }}
  {{- nindent 2 . }}
  {{- else }}
  token: {{ randAlphaNum 40 | b64enc }}
  read-token: {{ randAlphaNum 40 | b64enc }}
  {{- end }}
{{- end }}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "headcount.metadata" (list . "-tls") | nindent 2 }}
data:
  {{- with include "headcount.kept" (list . (print $name "-tls")) }}
  {{- nindent 2 . }}
  {{- else }}
  {{- $service := printf "%s.%s" $name .Release.Namespace }}
  {{- $names := list $name $service (print $service ".svc") (print "*." (include "headcount.domain" .)) }}
  {{- $authority := genCA (print $name "-authority") 3650 }}
  {{- $certificate := genSignedCert $name .Values.tls.extraIPs (concat $names .Values.tls.extraNames) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  {{- end }}
{{- end }}
