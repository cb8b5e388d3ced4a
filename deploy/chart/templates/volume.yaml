{{- if not .Values.databaseSecret }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "keelward.metadata" (dict "root" $ "role" "all") | nindent 2 }}
  annotations:
    # It holds the audit log, which must outlive an uninstall.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.sqlite.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.sqlite.size }}}
{{- end }}
