apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Namespace, metadata: { name: payments } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: payments-eu } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: storefront } }
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: checkout, namespace: payments }
    spec:
      selector: { matchLabels: { app: checkout } }
      template:
        metadata: { labels: { app: checkout } }
        spec:
          terminationGracePeriodSeconds: 0
          containers:
            - name: app
              image: localhost/busybox:lab
              # Whatever is appended to the file comes out in the log.
              command: [sh, -c, 'echo "listening on :8080" >/tmp/log; exec tail -f /tmp/log']
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: catalog, namespace: storefront }
    spec:
      replicas: 0
      selector: { matchLabels: { app: catalog } }
      template:
        metadata: { labels: { app: catalog } }
        spec:
          containers: [{ name: app, image: 'localhost/busybox:lab' }]
