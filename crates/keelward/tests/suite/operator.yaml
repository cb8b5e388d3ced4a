# An operator that makes nothing, with all that real ones ask of their installer. GROUP stands for its name.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.GROUP.example}
spec:
  group: GROUP.example
  scope: Namespaced
  names: {kind: Kiln, plural: kilns}
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: glazes.GROUP.example}
spec:
  group: GROUP.example
  scope: Cluster
  names: {kind: Glaze, plural: glazes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: GROUP, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: GROUP-controller, labels: {GROUP.example/part-of: operator}}
rules:
  - {apiGroups: [GROUP.example], resources: ["*"], verbs: ["*"]}
  - {apiGroups: [apps], resources: [deployments/finalizers], verbs: [update]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: GROUP}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {GROUP.example/part-of: operator}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: GROUP-view, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
rules: [{apiGroups: [GROUP.example], resources: [KINDS], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: GROUP-edit, labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}}
rules: [{apiGroups: [GROUP.example], resources: [KINDS], verbs: [create, update, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: GROUP}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: GROUP}
subjects: [{kind: ServiceAccount, name: GROUP, namespace: default}]
