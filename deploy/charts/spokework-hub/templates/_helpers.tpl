{{/* Names are fixed, because the certificate of `hub init` covers them: a namespace holds one hub. */}}

{{- define "hub.selector" -}}
app.kubernetes.io/name: spokework-hub
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hub.labels" -}}
{{ include "hub.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "hub.image" -}}
{{ .Values.image | default (printf "spokework:%s" .Chart.AppVersion) }}
{{- end }}

{{- define "hub.host" -}}
{{ .Values.host | default (printf "spokework-hub.%s.svc" .Release.Namespace) }}
{{- end }}

{{/* What the chart's pods have in common. Takes root, component, placement and, optionally, user. */}}
{{- define "hub.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- with .user }}
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .root.Values.imagePullSecrets }}
{{- with .root.Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
nodeSelector: {{ toJson .placement.nodeSelector }}
tolerations: {{ toJson .placement.tolerations }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "hub.selector" $.root | nindent 8 }}
        app.kubernetes.io/component: {{ $.component }}
  {{- end }}
{{- end }}

{{- define "hub.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
How much JetStream may store: 80% of the volume. The rest is for the file system, for Raft's logs and for
compaction, none of which JetStream counts. On a full disk NATS hangs.
*/}}
{{- define "hub.natsStoreBytes" -}}
{{- $unit := regexFind "[MGT]i?$" . }}
{{- $units := dict "M" 1e6 "G" 1e9 "T" 1e12 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- mulf (trimSuffix $unit .) (get $units $unit) 0.8 | int64 }}
{{- end }}

{{/* NATS's monitoring port has no login and lists every agent, so it is on loopback and probed from within. */}}
{{- define "hub.natsProbe" -}}
exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222{{ .path }}"]}
timeoutSeconds: {{ .root.Values.probeTimeoutSeconds | default 10 }}
{{- end }}
