{{- $bundled := .Values.nats.bundled.enabled }}
{{- $existing := .Values.nats.existing }}
{{- $caSecret := and (not $bundled) $existing.caSecret }}
{{- $issuers := (.Values.login | default dict).issuers }}
{{- $probeTimeout := .Values.probeTimeoutSeconds | default 10 }}
{{- if and $bundled $existing.urls }}
{{- fail "nats.existing.urls is set: also set nats.bundled.enabled=false" }}
{{- else if not (or $bundled $existing.urls) }}
{{- fail "nats.bundled.enabled is false: name your NATS servers in nats.existing.urls" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spokework-hub
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "hub.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "hub.selector" . | nindent 6 }}
      app.kubernetes.io/component: hub
  template:
    metadata:
      labels:
        {{- include "hub.labels" . | nindent 8 }}
        app.kubernetes.io/component: hub
      annotations:
        {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
        {{- merge (dict) .Values.podAnnotations $scrape | toYaml | nindent 8 }}
        {{- with $issuers }}
        # The hub reads the file only at its start.
        checksum/login: {{ toJson . | sha256sum | quote }}
        {{- end }}
    spec:
      {{- include "hub.pod" (dict "root" . "component" "hub" "placement" .Values) | nindent 6 }}
      containers:
        - name: hub
          image: {{ include "hub.image" . | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - hub
            - --keys=/etc/spokework/keys
            - --listen=:8443
            - --http-listen=:8080
            - --advertise={{ include "hub.host" . }}:{{ .Values.service.grpcPort }}
            - --agent-image={{ include "hub.image" . }}
            - --log-level={{ .Values.logLevel }}
            - --out-of-touch-after={{ .Values.outOfTouchAfter }}
            - --certificate-lifetime={{ .Values.certificateLifetime }}
            {{- if $issuers }}
            - --login-config=/etc/spokework/login/login.json
            {{- end }}
            {{- if $bundled }}
            - --nats-url=tls://spokework-nats:4222
            - --advertise-nats=tls://{{ include "hub.host" . }}:{{ .Values.service.natsPort }}
            - --nats-replicas=3
            {{- else }}
            - --nats-url={{ join "," $existing.urls }}
            - --advertise-nats={{ join "," ($existing.advertiseUrls | default $existing.urls) }}
            - --nats-replicas={{ $existing.replicas }}
            {{- end }}
            {{- if $caSecret }}
            - --nats-ca=/etc/spokework/nats-ca/ca.crt
            {{- end }}
          {{- if or .Values.nodeOptions .Values.extraEnv }}
          env:
            {{- with .Values.nodeOptions }}
            - {name: NODE_OPTIONS, value: {{ quote . }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: {{ $probeTimeout }}
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: {{ $probeTimeout }}
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: {{ $probeTimeout }}
          lifecycle:
            # The hub drains as soon as it gets SIGTERM, so the Service must have dropped it by then.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.resources }}
          {{- include "hub.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: keys, mountPath: /etc/spokework/keys, readOnly: true}
            {{- if $issuers }}
            - {name: login, mountPath: /etc/spokework/login, readOnly: true}
            {{- end }}
            {{- if $caSecret }}
            - {name: nats-ca, mountPath: /etc/spokework/nats-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: keys
          secret:
            # All of it, because a rotation adds and removes files while the hub runs.
            secretName: {{ .Values.keysSecret | quote }}
        {{- if $issuers }}
        - name: login
          configMap: {name: spokework-login}
        {{- end }}
        {{- with $caSecret }}
        - name: nats-ca
          secret:
            secretName: {{ quote . }}
            items:
              - {key: ca.crt, path: ca.crt}
        {{- end }}
