{{- define "countersign.selector" -}}
app.kubernetes.io/name: countersign
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "countersign.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "countersign.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* countersign.toml: the user's settings, over those that every replica must agree on. */}}
{{- define "countersign.settings" -}}
{{- if eq (empty .Values.archiveClaim) (empty (dig "archive" "s3" "" .Values.settings)) }}
{{- fail "Receipts need one archive that is shared and lasting. Set either archiveClaim or settings.archive.s3." }}
{{- end }}
{{- $settings := dict
  "public_url" (print "https://" .Values.host)
  "behind_proxy" .Values.ingress.enabled
  "data_dir" "/var/lib/countersign"
  "action_secret" (dict "file" "/etc/countersign/secrets/action-secret")
  "metrics_token" (dict "file" "/etc/countersign/secrets/metrics-token")
}}
{{- if not (dig "signing" "kms" "" .Values.settings) }}
{{- $_ := set $settings "signing" (dict "key_file" "/etc/countersign/secrets/signing.key") }}
{{- end }}
{{- if .Values.archiveClaim }}
{{- $_ := set $settings "archive" (dict "folder" "/srv/archive") }}
{{- end }}
{{- mergeOverwrite $settings .Values.settings | toToml }}
{{- end }}
