{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "headcount.metadata" (list . "") | nindent 2 }}
    {{- range $label, $value := .Values.podMonitor.labels }}
    {{ $label }}: {{ quote $value }}
    {{- end }}
spec:
  # The alert rules and the dashboard look for job="headcount".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "headcount.nodes" . | nindent 6 }}
  podMetricsEndpoints:
    - port: grpc
      scheme: {{ include "headcount.scheme" . }}
      authorization:
        credentials: { name: {{ include "headcount.tokenSecret" . }}, key: read-token }
      {{- if .Values.tls.enabled }}
      tlsConfig:
        serverName: {{ include "headcount.name" . }}
        ca:
          secret: { name: {{ include "headcount.tlsSecret" . }}, key: ca.crt }
      {{- end }}
{{- end }}
