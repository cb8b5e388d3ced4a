{{- range $role := include "keelward.roles" . | splitList " " }}
{{- $part := dict "root" $ "role" $role }}
{{- if gt (include "keelward.replicas" $part | int) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "keelward.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "keelward.selector" $part | nindent 6 }}
{{- end }}
{{- end }}
