# A company of 30 teams. The provider's group eng-NAME is the team that works in the namespaces called NAME.
apiVersion: keelward.dev/v1
kind: IdentityProvider
metadata: {name: sso}
spec:
  issuer: https://sso.acme.example
  signIn: {clientId: keelward, clientSecret: {fromEnv: SSO_SECRET}, emailDomains: [acme.example]}
  teams: [{team: admins, value: keelward-admins}, {team: on-call, value: on-call}, {team: contractors, value: contractors}]
  teamPatterns: [{value: "eng-*", team: "eng-*"}]
---
{apiVersion: keelward.dev/v1, kind: Boundary, metadata: {name: staging}}
---
{apiVersion: keelward.dev/v1, kind: Boundary, metadata: {name: production}}
---
# Whoever is on call needs nobody's approval.
apiVersion: keelward.dev/v1
kind: AccessPolicy
metadata: {name: on-call}
spec: {role: keelward-builtin/editor, scope: /production, eligible: {teams: [on-call]}, maxDuration: 4h}
---
{apiVersion: keelward.dev/v1, kind: Role, metadata: {name: secrets}, spec: {rules: [{name: values, action: k8s/secrets/reveal}]}}
---
# Contractors see no Secret, whatever else they hold, nor through a pod or a shell.
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: no-contractor-secrets}
spec: {deny: true, role: secrets, subjects: {teams: [contractors]}, closeIndirectRoutes: true}
---
apiVersion: keelward.dev/v1
kind: Connection
metadata: {name: slack}
spec: {type: http, url: "https://slack.com/api/chat.postMessage", bearerToken: {fromEnv: SLACK_TOKEN}}
---
{apiVersion: keelward.dev/v1, kind: Scope, metadata: {name: slack}, spec: {targets: [{connection: {name: slack}}]}}
---
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: announce}
spec:
  rules: [{name: see, action: platform/accessPolicy/read}, {name: post, action: "connection:use", resource: {scopeRef: slack}}]
---
# Nobody approves on-call access, so everybody hears of it.
apiVersion: keelward.dev/v1
kind: Notification
metadata: {name: on-call}
spec: {events: [accessRequested], accessPolicies: [on-call], connection: slack, format: slack, channel: "#on-call"}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: on-call-announces}
spec: {role: announce, subjects: {notifications: [{namespace: default, name: on-call}]}}
---
# Each team writes in staging and reads in production. Its lead approves shells and writes there, from the team's channel.
apiVersion: keelward.dev/v1
kind: Template
metadata: {name: teams}
spec:
  entries:
    - {name: payments, lead: dee@acme.example}
    - {name: search, lead: eli@acme.example}
    - {name: checkout, lead: fay@acme.example}
    - {name: catalog, lead: gus@acme.example}
    - {name: billing, lead: hal@acme.example}
    - {name: identity, lead: ida@acme.example}
    - {name: mobile, lead: jo@acme.example}
    - {name: web, lead: kai@acme.example}
    - {name: ledger, lead: lea@acme.example}
    - {name: fraud, lead: max@acme.example}
    - {name: shipping, lead: nia@acme.example}
    - {name: pricing, lead: omar@acme.example}
    - {name: reviews, lead: pia@acme.example}
    - {name: support, lead: quin@acme.example}
    - {name: ads, lead: rae@acme.example}
    - {name: analytics, lead: sam@acme.example}
    - {name: inventory, lead: tess@acme.example}
    - {name: orders, lead: uma@acme.example}
    - {name: returns, lead: vic@acme.example}
    - {name: tax, lead: wen@acme.example}
    - {name: loyalty, lead: xia@acme.example}
    - {name: media, lead: yan@acme.example}
    - {name: email, lead: zoe@acme.example}
    - {name: partners, lead: abe@acme.example}
    - {name: onboarding, lead: bea@acme.example}
    - {name: reporting, lead: cal@acme.example}
    - {name: routing, lead: dot@acme.example}
    - {name: storage, lead: eve@acme.example}
    - {name: subscriptions, lead: fin@acme.example}
    - {name: translations, lead: gil@acme.example}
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
