# The policy of `./x demo`.
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: payments}
spec:
  members: [ana@acme.example, cy@contractor.example]
---
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: sre}
spec:
  members: [dee@acme.example]
---
apiVersion: keelward.dev/v1
kind: Boundary
metadata: {name: acme}
spec: {description: Acme's product teams}
---
apiVersion: keelward.dev/v1
kind: ResourceGroup
metadata: {name: payments}
spec:
  boundary: acme
  namespaces: [payments, "payments-*"]
---
# The payments team reads the workloads and Secrets of its own namespaces.
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: developer}
spec:
  rules:
    - name: read
      actions: [k8s/pods/read, k8s/pods/logs, k8s/deployments/read, k8s/secrets/reveal]
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: payments-developers}
spec:
  role: developer
  scope: /acme/payments
  subjects: {teams: [payments]}
---
# A shell takes an SRE's approval, and lasts an hour at most.
apiVersion: keelward.dev/v1
kind: AccessPolicy
metadata: {name: payments-shell}
spec:
  role: keelward-builtin/apps-operator
  scope: /acme/payments
  eligible: {teams: [payments]}
  approvers: {teams: [sre]}
  maxDuration: 1h
---
# The contractor gets no Secret and no shell, whatever else is granted.
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: sensitive}
spec:
  rules:
    - name: secrets-and-shells
      actions: [k8s/secrets/reveal, k8s/pods/exec]
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: no-contractor-secrets}
spec:
  deny: true
  role: sensitive
  subjects: {people: [cy@contractor.example]}
