{{- if .Values.legacy }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: legacy
{{- end }}
{{- if .Values.cache.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
