{{- if ne (toString .Values.networkPolicy) "false" }}
{{- $monitoring := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" "monitoring")) }}
{{- $scrapers := .Values.metricsFrom | default (list $monitoring) }}
{{- $follower := .Values.follower | default dict }}
{{- range compact (list "hub" (and .Values.nats.bundled.enabled "nats") (and $follower.enabled "follower")) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spokework-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hub.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ . }}
  {{- if and (eq . "hub") $.Values.egress }}
  policyTypes: [Ingress, Egress]
  egress:
    # OpenShift's DNS pods listen on 5353.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}, {port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
    {{- if $.Values.nats.bundled.enabled }}
    - ports: [{port: 4222, protocol: TCP}]
      to:
        - podSelector:
            matchLabels:
              {{- include "hub.selector" $ | nindent 14 }}
              app.kubernetes.io/component: nats
    {{- end }}
    {{- range $.Values.egress }}
    - {{ toJson . }}
    {{- end }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
  ingress:
    {{- if eq . "hub" }}
    - ports: [{port: 8443, protocol: TCP}]
    - ports: [{port: 8080, protocol: TCP}]
      from: {{ toJson $scrapers }}
    {{- else if eq . "follower" }}
    {{- if $follower.webhookSecret }}
    - ports: [{port: 8081, protocol: TCP}]
    {{- end }}
    - ports: [{port: 8080, protocol: TCP}]
      from: {{ toJson $scrapers }}
    {{- else }}
    - ports: [{port: 4222, protocol: TCP}]
    - ports: [{port: 6222, protocol: TCP}]
      from:
        - podSelector:
            matchLabels:
              {{- include "hub.selector" $ | nindent 14 }}
              app.kubernetes.io/component: nats
    {{- end }}
{{- end }}
{{- end }}
