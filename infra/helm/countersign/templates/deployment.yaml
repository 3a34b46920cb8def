apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "countersign.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "countersign.selector" . | nindent 8 }}
      annotations:
        # Settings are read at the start, so a change must replace the pods.
        checksum/settings: {{ include "countersign.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: {{ .Values.serviceAccount.mountToken }}
      # A Service named countersign would otherwise set COUNTERSIGN_PORT to a URL.
      enableServiceLinks: false
      # Five seconds to leave the Service, and the 25 that the server gives its work.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "countersign.selector" . | nindent 14 }}
      containers:
        - name: countersign
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [serve]
          env:
            - { name: COUNTERSIGN_CONFIG, value: /etc/countersign/settings/countersign.toml }
            - { name: COUNTERSIGN_LOG_FORMAT, value: json }
            - name: COUNTERSIGN_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: {{ quote .Values.secretName }}, key: database-url }
            - name: COUNTERSIGN_MIGRATION_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: {{ quote .Values.secretName }}, key: migration-database-url, optional: true }
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8750 }
          # Nothing answers until the schema is migrated.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/countersign/settings, readOnly: true }
            - { name: secrets, mountPath: /etc/countersign/secrets, readOnly: true }
            - { name: data, mountPath: /var/lib/countersign }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.archiveClaim }}
            - { name: archive, mountPath: /srv/archive }
            {{- end }}
      volumes:
        - name: settings
          configMap: { name: {{ quote .Release.Name }} }
        - name: secrets
          secret: { secretName: {{ quote .Values.secretName }}, defaultMode: 0440 }
        # Only what can be made again: the embedding model and a copy of the trust file.
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        {{- with .Values.archiveClaim }}
        - name: archive
          persistentVolumeClaim: { claimName: {{ quote . }} }
        {{- end }}
