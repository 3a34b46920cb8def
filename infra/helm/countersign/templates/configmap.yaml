apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
data:
  countersign.toml: |
    {{- include "countersign.settings" . | nindent 4 }}
