apiVersion: v1
kind: ConfigMap
metadata:
  name: facts
data:
  release: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Service }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  {{- range list "autoscaling/v2/HorizontalPodAutoscaler" "policy/v1" "policy/v1beta1" }}
  {{ replace "/" "_" . }}: {{ $.Capabilities.APIVersions.Has . | quote }}
  {{- end }}
  {{- /* At an install, Helm's answer about the chart's own CRD depends on how fast discovery is. */}}
  {{- if gt (int .Values.global.version) 1 }}
  widgets: {{ .Capabilities.APIVersions.Has "store.example/v1/Widget" | quote }}
  {{- end }}
