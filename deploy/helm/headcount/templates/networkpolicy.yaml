{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headcount.metadata" (list . "-nodes") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headcount.nodes" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: grpc }]
      from:
        - podSelector:
            matchLabels:
              {{- include "headcount.nodes" . | nindent 14 }}
        {{- range .Values.networkPolicy.scrapers }}
        - {{ toJson . }}
        {{- end }}
{{- with .Values.networkPolicy.clients }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headcount.metadata" (list $ "-clients") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headcount.nodes" $ | nindent 6 }}
      app.kubernetes.io/component: coordinator
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: grpc }]
      from: {{ toJson . }}
{{- end }}
{{- end }}
