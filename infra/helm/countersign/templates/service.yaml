apiVersion: v1
kind: Service
metadata:
  {{- include "countersign.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "countersign.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 80, targetPort: http }
