image:
  # Required. No image is published: build infra/Dockerfile and push it.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullSecrets: []

replicas: 2

# Required. Passkeys are bound to this host, so choose it before anyone enrols.
host: ""

# A Secret of yours, mounted at /etc/countersign/secrets. It holds database-url, action-secret,
# metrics-token, signing.key (unless settings.signing.kms is set), and optionally migration-database-url.
secretName: countersign

# The rest of countersign.toml, as YAML. A further key of the Secret is named like this:
#   prometheus:
#     url: https://prometheus.example.com
#     bearer_token: { file: /etc/countersign/secrets/prometheus-token }
settings: {}

# Receipts must outlast a pod. Name a ReadWriteMany claim here, or set settings.archive.s3.
archiveClaim: ""

ingress:
  enabled: false
  className: ""
  annotations: {}
  # The Secret with the host's certificate. Leave it empty if the controller has its own.
  tlsSecretName: ""

serviceAccount:
  # For a cloud role that reaches KMS and S3.
  annotations: {}
  # Only actions that call the Kubernetes API need it.
  mountToken: false

resources:
  requests: { cpu: 100m, memory: 512Mi }
  limits: { memory: 1Gi }

env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
