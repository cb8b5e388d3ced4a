# Decisions that must stay as they are. `as: team:NAME` stands for someone who is in that team alone.
- why: a team deploys in its own staging namespace
  expect: true
  as: team:eng-payments
  action: k8s/deployments/write
  resource: {type: kubernetes, cluster: staging, clusterLabels: {env: staging}, namespace: payments}
- why: it has nothing in another team's
  expect: false
  as: team:eng-payments
  action: k8s/pods/read
  resource: {type: kubernetes, cluster: staging, clusterLabels: {env: staging}, namespace: search}
- why: it reads its logs in production
  expect: true
  as: team:eng-payments
  action: k8s/pods/logs
  resource: {type: kubernetes, cluster: prod, clusterLabels: {env: prod}, namespace: payments}
- why: it must ask before it writes there
  expect: false
  as: team:eng-payments
  action: k8s/deployments/write
  resource: {type: kubernetes, cluster: prod, clusterLabels: {env: prod}, namespace: payments}
- why: and before it opens a shell there
  expect: false
  as: team:eng-payments
  action: k8s/pods/exec
  resource: {type: kubernetes, cluster: prod, clusterLabels: {env: prod}, namespace: payments}
- why: it sees no Secret there
  expect: false
  as: team:eng-payments
  action: k8s/secrets/reveal
  resource: {type: kubernetes, cluster: prod, clusterLabels: {env: prod}, namespace: payments}
- why: whoever is on call must ask too
  expect: false
  as: team:on-call
  action: k8s/pods/exec
  resource: {type: kubernetes, cluster: prod, clusterLabels: {env: prod}, namespace: payments}
