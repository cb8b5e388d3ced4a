apiVersion: keelward.dev/v1
kind: Playbook
metadata: { name: resize }
spec:
  description: Scales a storefront Deployment, and restarts it.
  approval: true
  target: { type: config }
  parameters:
    - { name: replicas, default: '0', options: ['0', '1', '2'] }
  steps:
    - name: scale
      kubernetes:
        operation: scale
        cluster: prod
        kind: Deployment
        namespace: storefront
        name: '{{ target.name }}'
        replicas: '{{ params.replicas }}'
    - name: restart
      kubernetes:
        { operation: restart, cluster: prod, kind: Deployment, namespace: storefront, name: '{{ target.name }}' }
---
apiVersion: keelward.dev/v1
kind: Playbook
metadata: { name: overreach }
spec:
  description: Has no binding, so its step is refused.
  steps:
    - name: delete
      kubernetes: { operation: delete, cluster: prod, kind: Deployment, namespace: storefront, name: catalog }
---
apiVersion: keelward.dev/v1
kind: Scope
metadata: { name: storefront }
spec:
  targets:
    - kubernetes: { namespace: storefront }
    - config: { tagSelector: team=storefront }
    - playbook: { name: resize }
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: { name: resize }
spec:
  role: keelward-builtin/contributor
  subjects: { playbooks: [{ name: resize }] }
  constraint: { resource: { scopeRef: storefront } }
---
apiVersion: keelward.dev/v1
kind: Role
metadata: { name: resizer }
spec:
  rules:
    - { name: see, actions: [platform/playbook/read, platform/config/read] }
    - name: run
      actions: [playbook:run, playbook:approve]
      resource: { scopeRef: storefront }
      target: { scopeRef: storefront }
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: { name: resizers }
spec:
  role: resizer
  subjects: { people: [jo@acme.example, kim@acme.example] }
