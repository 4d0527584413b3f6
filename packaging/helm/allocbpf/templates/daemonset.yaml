{{- $isOpen := and .Values.listen.enabled (not .Values.tokenSecret) }}
{{- if and $isOpen (not .Values.listen.withoutToken) }}
{{- fail "listen needs tokenSecret, or listen.withoutToken=true" }}
{{- end }}
{{- $hasHelper := or .Values.listen.enabled .Values.pushUrl }}
{{- $hasToken := and $hasHelper .Values.tokenSecret }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
  labels:
    app.kubernetes.io/name: allocbpf
    app.kubernetes.io/instance: {{ .Release.Name }}
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: allocbpf
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: allocbpf
        app.kubernetes.io/instance: {{ .Release.Name }}
      annotations:
        # The default profile keeps it from reading other containers' processes.
        container.apparmor.security.beta.kubernetes.io/allocbpf: unconfined
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: allocbpf
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          workingDir: /var/lib/allocbpf
          args:
            - "--all"
            - "--output=host.mlpd.gz"
            {{- range .Values.options }}
            - {{ quote . }}
            {{- end }}
            {{- if .Values.listen.enabled }}
            - "--listen=0.0.0.0:{{ .Values.listen.port }}"
            {{- end }}
            {{- if $isOpen }}
            - "--no-token"
            {{- end }}
            {{- with .Values.pushUrl }}
            - {{ print "--push=" . | quote }}
            {{- end }}
            {{- if $hasToken }}
            - "--token-file=/run/secrets/allocbpf/token"
            {{- end }}
            {{- if $hasHelper }}
            - "--label=node=$(NODE)"
            {{- range $key, $value := .Values.labels }}
            - {{ printf "--label=%s=%v" $key $value | quote }}
            {{- end }}
            {{- end }}
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          {{- if .Values.listen.enabled }}
          ports:
            - name: http
              containerPort: {{ .Values.listen.port }}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            seLinuxOptions:
              type: spc_t
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYS_NICE{{ if $hasHelper }}, SETUID, SETGID{{ end }}]
          volumeMounts:
            - name: segments
              mountPath: /var/lib/allocbpf
            - name: scratch
              mountPath: /tmp
            - name: scratch
              mountPath: /var/tmp
            {{- if $hasToken }}
            - name: token
              mountPath: /run/secrets/allocbpf
              readOnly: true
            {{- end }}
      volumes:
        - name: segments
          hostPath:
            path: {{ quote .Values.folder }}
            type: DirectoryOrCreate
        - name: scratch
          emptyDir: {}
        {{- if $hasToken }}
        - name: token
          secret:
            secretName: {{ quote .Values.tokenSecret }}
            defaultMode: 256
        {{- end }}
