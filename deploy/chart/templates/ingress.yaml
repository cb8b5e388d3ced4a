{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname }}
{{- $paths := dict "/" "api" }}
{{- if .Values.gateway.separate }}
{{- $paths = merge $paths (dict "/k8s" "gateway" "/guard" "gateway" "/agent" "gateway") }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "keelward.metadata" (dict "root" $ "role" "api") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      secretName: {{ quote .Values.tls.secret }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range $path, $role := $paths }}
          - path: {{ $path }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "keelward.name" (dict "root" $ "role" $role) }}
                port: {name: https}
          {{- end }}
{{- end }}
