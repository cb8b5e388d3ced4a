# What holds for the whole company. The provider's group eng-NAME is the team that works in the namespaces called NAME.
apiVersion: keelward.dev/v1
kind: IdentityProvider
metadata: {name: sso}
spec:
  issuer: https://sso.acme.example
  signIn: {clientId: keelward, clientSecret: {fromEnv: SSO_SECRET}, emailDomains: [acme.example]}
  teams: [{team: admins, value: keelward-admins}, {team: on-call, value: on-call}, {team: contractors, value: contractors}]
  teamPatterns: [{value: "eng-*", team: "eng-*"}]
---
apiVersion: keelward.dev/v1
kind: Boundary
metadata: {name: staging}
---
apiVersion: keelward.dev/v1
kind: Boundary
metadata: {name: production}
---
# Whoever is on call needs nobody's approval.
apiVersion: keelward.dev/v1
kind: AccessPolicy
metadata: {name: on-call}
spec: {role: keelward-builtin/editor, scope: /production, eligible: {teams: [on-call]}, maxDuration: 4h}
---
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: secrets}
spec: {rules: [{name: values, action: k8s/secrets/reveal}]}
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
apiVersion: keelward.dev/v1
kind: Scope
metadata: {name: slack}
spec: {targets: [{connection: {name: slack}}]}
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
