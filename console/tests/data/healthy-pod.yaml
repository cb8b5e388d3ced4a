apiVersion: v1
kind: Pod
metadata: { name: healthy }
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: app
      image: localhost/busybox:lab
      # Its log is full from the start, and whatever is appended to the file comes out in it.
      command: [sh, -c, 'seq 10000; touch /tmp/log; exec tail -n +1 -f /tmp/log']
