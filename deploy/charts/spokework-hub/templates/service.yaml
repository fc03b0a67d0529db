apiVersion: v1
kind: Service
metadata:
  name: spokework-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  # Selects all the chart's pods. A port leads only to those that have a port of its name.
  selector:
    {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .Values.service.grpcPort }}, targetPort: grpc}
    {{- if .Values.nats.bundled.enabled }}
    - {name: nats, port: {{ .Values.service.natsPort }}, targetPort: nats}
    {{- end }}
