{{- with (.Values.login | default dict).issuers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: spokework-login
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" $ | nindent 4 }}
data:
  login.json: {{ dict "apiVersion" "spokework.dev/v1" "kind" "LoginConfig" "issuers" . | toJson | quote }}
{{- end }}
