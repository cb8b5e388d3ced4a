# The deny of demo.yaml, with the routes around it closed.
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: no-contractor-secrets}
spec:
  deny: true
  closeIndirectRoutes: true
  role: sensitive
  subjects: {people: [cy@contractor.example]}
