apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
      annotations:
        checksum/facts: {{ include (print $.Template.BasePath "/facts.yaml") . | sha256sum }}
    spec:
      containers:
        - name: web
          image: web:{{ .Values.global.version }}
          {{- if .Values.legacy }}
          args: [--legacy]
          {{- end }}
---
apiVersion: store.example/v1
kind: Widget
metadata:
  name: banner
spec:
  version: {{ .Values.global.version }}
---
# Without lookup, each upgrade draws this again, and a rollback brings the old one back.
apiVersion: v1
kind: Secret
metadata:
  name: session
data:
  key: {{ randAlphaNum 24 | b64enc }}
