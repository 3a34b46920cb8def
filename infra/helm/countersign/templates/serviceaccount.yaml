apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
