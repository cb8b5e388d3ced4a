# The two identities of the workflow. A pull request gets only the one that can change nothing.
apiVersion: keelward.dev/v1
kind: ServicePrincipal
metadata: {name: policy-apply}
spec: {description: Applies the main branch, maxTokenLifetime: 90d}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: policy-apply}
spec: {role: keelward-builtin/admin, subjects: {services: [policy-apply]}}
---
apiVersion: keelward.dev/v1
kind: ServicePrincipal
metadata: {name: policy-review}
spec: {description: Shows what a pull request would change, maxTokenLifetime: 90d}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: policy-review}
spec: {role: keelward-builtin/auditor, subjects: {services: [policy-review]}}
