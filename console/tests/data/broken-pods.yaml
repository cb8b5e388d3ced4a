apiVersion: v1
kind: Pod
metadata: { name: bad-init }
spec:
  terminationGracePeriodSeconds: 0
  initContainers:
    - { name: migrate, image: 'localhost/busybox:lab', command: [sh, -c, 'echo "no database"; exit 1'] }
  containers:
    - { name: app, image: 'localhost/busybox:lab', command: [sleep, '600'] }
---
apiVersion: v1
kind: Pod
metadata: { name: unready }
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: app
      image: localhost/busybox:lab
      command: [sleep, '600']
      readinessProbe: { exec: { command: ['false'] } }
---
apiVersion: v1
kind: Pod
metadata:
  name: crashed-once
  annotations: { kubectl.kubernetes.io/default-container: app }
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{ name: state, emptyDir: {} }]
  containers:
    - { name: proxy, image: 'localhost/busybox:lab', command: [sleep, '600'] }
    - name: app
      image: localhost/busybox:lab
      volumeMounts: [{ name: state, mountPath: /state }]
      command:
        - sh
        - -c
        - 'if mkdir /state/ran 2>/dev/null; then echo "first life"; exit 1; fi; echo "second life"; exec sleep 600'
