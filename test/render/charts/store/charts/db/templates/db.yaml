{{- $old := lookup "v1" "Secret" .Release.Namespace .Chart.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Chart.Name }}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $old }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Chart.Name }}
spec:
  clusterIP: None
  ports: [{ port: {{ .Values.port }} }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook-{{ .Chart.Name }}-schema
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "-1"
data:
  version: {{ quote .Values.global.version }}
