{{- /* The password is drawn once for each cluster. Its checksum restarts the pods if it ever changes. */}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
{{- $password := dig "data" "PASSWORD" (randAlphaNum 24 | b64enc) $kept }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  PASSWORD: {{ $password }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
      annotations:
        checksum/password: {{ sha256sum $password | quote }}
    spec:
      containers:
        - name: web
          image: nginx:{{ .Values.tag }}
          envFrom:
            - secretRef: { name: {{ .Release.Name }} }
