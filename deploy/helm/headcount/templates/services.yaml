apiVersion: v1
kind: Service
metadata:
  {{- include "headcount.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "headcount.nodes" . | nindent 4 }}
    app.kubernetes.io/component: coordinator
  ports:
    - { name: grpc, port: 7433, targetPort: grpc }
---
apiVersion: v1
kind: Service
metadata:
  {{- include "headcount.metadata" (list . "-nodes") | nindent 2 }}
spec:
  clusterIP: None
  # Nodes must reach each other in order to become ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "headcount.nodes" . | nindent 4 }}
  ports:
    - { name: grpc, port: 7433, targetPort: grpc }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headcount.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
