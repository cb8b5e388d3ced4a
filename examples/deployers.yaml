# An addition to demo.yaml: the payments team, its contractor too, may deploy.
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: payments-deployers}
spec:
  role: keelward-builtin/editor
  scope: /acme/payments
  subjects: {teams: [payments]}
