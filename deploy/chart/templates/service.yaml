{{- range $role := include "keelward.roles" . | splitList " " }}
{{- $part := dict "root" $ "role" $role }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "keelward.metadata" $part | nindent 2 }}
  annotations: {{ toJson $.Values.service.annotations }}
spec:
  type: {{ $.Values.service.type }}
  {{- if ne $.Values.service.type "ClusterIP" }}
  externalTrafficPolicy: {{ $.Values.service.externalTrafficPolicy }}
  {{- end }}
  selector:
    {{- include "keelward.selector" $part | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https, appProtocol: https}
{{- end }}
