{{- if .Values.holdsRollback }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-hook
  annotations: { helm.sh/hook: pre-rollback }
spec:
  terminationGracePeriodSeconds: 0
  restartPolicy: Never
  containers:
    - name: wait
      image: localhost/busybox:lab
      command: [sh, -c, 'until [ -e /tmp/go ]; do sleep 0.5; done; sleep 0.5']
{{- end }}
