{{- range list "pre-install" "post-install" "pre-upgrade" "post-upgrade" "pre-rollback" "post-rollback" "pre-delete" "post-delete" "test" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hook-{{ . }}
  labels: { app: tasks }
  annotations:
    helm.sh/hook: {{ . }}
    {{- if hasPrefix "post" . }}
    helm.sh/hook-delete-policy: hook-succeeded
    {{- end }}
spec:
  template:
    spec:
      serviceAccountName: hook-runner
      restartPolicy: Never
      containers:
        - { name: run, image: "tasks:{{ $.Values.global.version }}" }
{{- end }}
---
# The Jobs need it, so it must outlast each of them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hook-runner
  annotations:
    helm.sh/hook: pre-install, post-install, pre-upgrade, post-upgrade, pre-rollback, post-rollback, pre-delete, post-delete
    helm.sh/hook-weight: "-5"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
# A password that is drawn once, without lookup.
apiVersion: v1
kind: Secret
metadata:
  name: hook-root-password
  annotations:
    helm.sh/hook: pre-install
data:
  password: {{ randAlphaNum 24 | b64enc }}
{{- /* Weights compare as numbers. At the same weight the name decides, and not the kind. */}}
{{- range $name, $weight := dict "a-ten" 10 "b-nine" 9 "z-zero" 0 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook-{{ $name }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: {{ quote $weight }}
data:
  version: {{ quote $.Values.global.version }}
{{- end }}
