# The pods of canary have all the labels that front selects.
apiVersion: apps/v1
kind: Deployment
metadata: { name: front }
spec:
  selector: { matchLabels: { app: shop } }
  template:
    metadata: { labels: { app: shop } }
    spec:
      nodeSelector: { no-such: node }
      containers: [{ name: app, image: 'localhost/busybox:lab' }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: canary }
spec:
  selector: { matchLabels: { app: shop, track: canary } }
  template:
    metadata: { labels: { app: shop, track: canary } }
    spec:
      nodeSelector: { no-such: node }
      containers: [{ name: app, image: 'localhost/busybox:lab' }]
