# A pod that prints the Secret `db` to its log.
apiVersion: v1
kind: Pod
metadata: {name: peek}
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: localhost/busybox:lab
      command: [sh, -c, 'echo "$password"']
      envFrom: [{secretRef: {name: db}}]
