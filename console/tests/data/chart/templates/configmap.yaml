apiVersion: v1
kind: ConfigMap
metadata:
  name: '{{ .Release.Name }}'
  labels:
    tier: '{{ .Values.tier }}'
data:
  greeting: '{{ .Values.greeting }}'
