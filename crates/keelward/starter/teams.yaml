# Each team writes in staging and reads in production. Its lead approves shells and writes there, from the team's channel.
apiVersion: keelward.dev/v1
kind: Template
metadata: {name: teams}
spec:
  entries:
    - {name: payments, lead: dee@acme.example}
    - {name: search, lead: eli@acme.example}
  objects:
    - kind: ResourceGroup
      metadata: {name: $(name)-staging}
      spec: {boundary: staging, clusterSelector: env=staging, namespaces: [$(name)]}
    - kind: ResourceGroup
      metadata: {name: $(name)-production}
      spec: {boundary: production, clusterSelector: env=prod, namespaces: [$(name)]}
    - kind: RoleBinding
      metadata: {name: $(name)-writes-staging}
      spec: {role: keelward-builtin/editor, scope: /staging/$(name)-staging, subjects: {teams: [eng-$(name)]}}
    - kind: RoleBinding
      metadata: {name: $(name)-reads-production}
      spec: {role: keelward-builtin/reader, scope: /production/$(name)-production, subjects: {teams: [eng-$(name)]}}
    - kind: AccessPolicy
      metadata: {name: $(name)-production}
      spec:
        role: keelward-builtin/editor
        scope: /production/$(name)-production
        eligible: {teams: [eng-$(name)]}
        approvers: {people: [$(lead)]}
        maxDuration: 1h
    - kind: Notification
      metadata: {name: $(name)}
      spec: {events: [accessRequested], accessPolicies: [$(name)-production], connection: slack, format: slack, channel: "#$(name)"}
    - kind: RoleBinding
      metadata: {name: $(name)-announces}
      spec: {role: announce, subjects: {notifications: [{namespace: default, name: $(name)}]}}
