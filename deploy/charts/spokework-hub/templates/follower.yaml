{{- /* An upgrade with --reuse-values from a release without the follower has none of its defaults. */}}
{{- $follower := .Values.follower | default dict }}
{{- if $follower.enabled }}
{{- $probeTimeout := .Values.probeTimeoutSeconds | default 10 }}
{{- $name := "spokework-follower" }}
{{- /* For each Secret's value: the folder that it is mounted in, and the flag that takes each of its keys. */}}
{{- $mounts := dict
  "configSecret" (list "config" (dict "config.yaml" "config"))
  "gitSecret" (list "git" (dict "password" "git-password-file"))
  "sshSecret" (list "ssh" (dict "ssh-privatekey" "ssh-key" "known_hosts" "known-hosts"))
  "registrySecret" (list "registries" (dict ".dockerconfigjson" "registry-config"))
  "repositorySecret" (list "repositories" (dict "repositories.yaml" "repository-config"))
  "sopsAgeSecret" (list "sops" (dict "keys.txt" "sops-age-key-file"))
  "signingKeySecret" (list "signing" (dict "signing.key" "sign"))
  "webhookSecret" (list "webhook" (dict "secret" "webhook-secret-file")) }}
{{- range list "repo" "path" "applySet" "configSecret" }}
{{- if not (get $follower .) }}
{{- fail (printf "follower.enabled is set: also set follower.%s" .) }}
{{- end }}
{{- end }}
{{- if regexMatch "^https?://[^/]*@" $follower.repo }}
{{- fail "follower.repo has a user or a password, which anyone who can list pods would see: use follower.gitSecret" }}
{{- end }}
{{- $secrets := list }}
{{- range $value, $mount := $mounts }}
{{- with get $follower $value }}
{{- if eq . $.Values.keysSecret }}
{{- fail (printf "follower.%s names the Secret with the hub's keys: give the follower a Secret of its own" $value) }}
{{- end }}
{{- $secrets = append $secrets (dict "name" . "folder" (first $mount) "flags" (last $mount)) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" . | nindent 4 }}
spec:
  # Two that overlap in an update are safe: the hub orders their runs.
  replicas: 1
  selector:
    matchLabels:
      {{- include "hub.selector" . | nindent 6 }}
      app.kubernetes.io/component: follower
  template:
    metadata:
      labels:
        {{- include "hub.labels" . | nindent 8 }}
        app.kubernetes.io/component: follower
      annotations:
        {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
        {{- merge (dict) .Values.podAnnotations $scrape | toYaml | nindent 8 }}
    spec:
      {{- include "hub.pod" (dict "root" . "component" "follower" "placement" .Values) | nindent 6 }}
      {{- with $follower.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      containers:
        - name: follower
          image: {{ include "hub.image" . | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - follow
            - {{ printf "--repo=%s" $follower.repo | quote }}
            - {{ printf "--ref=%s" ($follower.ref | default "main") | quote }}
            - {{ printf "--path=%s" $follower.path | quote }}
            - {{ printf "--applyset=%s" $follower.applySet | quote }}
            - --interval={{ $follower.interval | default "30s" }}
            - --http-listen=:8080
            - --log-level={{ .Values.logLevel }}
            {{- if $follower.webhookSecret }}
            - --webhook-listen=:8081
            {{- end }}
            {{- if $follower.allowedSigners }}
            - --allowed-signers=/etc/spokework/signers/allowed-signers
            {{- end }}
            {{- range $secret := $secrets }}
            {{- range $key, $flag := $secret.flags }}
            - --{{ $flag }}=/etc/spokework/{{ $secret.folder }}/{{ $key }}
            {{- end }}
            {{- end }}
            {{- range $follower.allowRepositories }}
            - {{ printf "--allow-repository=%s" . | quote }}
            {{- end }}
            {{- range $follower.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: TMPDIR, value: /var/spokework}
            {{- with $follower.gitSecret }}
            - name: SPOKEWORK_GIT_USERNAME
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: username, optional: true}}
            {{- end }}
            {{- range $follower.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            {{- if $follower.webhookSecret }}
            - {name: webhook, containerPort: 8081}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: {{ $probeTimeout }}
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: {{ $probeTimeout }}
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: {{ $probeTimeout }}
          resources: {{ toJson ($follower.resources | default dict) }}
          {{- include "hub.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: scratch, mountPath: /var/spokework}
            {{- if $follower.allowedSigners }}
            - {name: signers, mountPath: /etc/spokework/signers, readOnly: true}
            {{- end }}
            {{- range $secrets }}
            - {name: {{ .folder }}, mountPath: /etc/spokework/{{ .folder }}, readOnly: true}
            {{- end }}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: {{ $follower.scratchSize | default "2Gi" }}}
        {{- if $follower.allowedSigners }}
        - name: signers
          configMap: {name: {{ $name }}-signers}
        {{- end }}
        {{- range $secrets }}
        - name: {{ .folder }}
          secret:
            secretName: {{ quote .name }}
            items:
              {{- range keys .flags | sortAlpha }}
              - {key: {{ quote . }}, path: {{ quote . }}}
              {{- end }}
        {{- end }}
{{- with $follower.allowedSigners }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-signers
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" $ | nindent 4 }}
data:
  allowed-signers: {{ quote . }}
{{- end }}
{{- if $follower.webhookSecret }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "hub.selector" . | nindent 4 }}
    app.kubernetes.io/component: follower
  ports:
    - {name: webhook, port: 80, targetPort: webhook}
{{- end }}
{{- end }}
