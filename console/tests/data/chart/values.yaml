greeting: hello
# The cluster refuses one that is no valid label.
tier: web
# With it, a rollback to this revision goes on until the pod of its hook has a file /tmp/go.
holdsRollback: false
