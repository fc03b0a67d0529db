{{- /* The password is drawn at the first install, and kept from then on. */}}
{{- $old := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  PASSWORD: {{ dig "data" "PASSWORD" (randAlphaNum 24 | b64enc) $old }}
