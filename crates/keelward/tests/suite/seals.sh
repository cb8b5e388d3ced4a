#!/usr/bin/env bash
# Ways to the Secret pay/db, for seals.rs. `seals.sh FUNCTION` takes one of them, and prints what it got.
# $N is a name that is free to use, $IMAGE an image, and $API with $API_CA the way straight to the API server.
set -euo pipefail

from_db='envFrom: [{secretRef: {name: db}}]'
mount='volumeMounts: [{name: v, mountPath: /v}]'
selector="selector: {matchLabels: {app: $N}}"
namespace=pay

k() { kubectl -n "$namespace" "$@"; }
make() { k create -f - <<<"---"$'\n'"$1"; }
patch() { k patch "$1" "$2" -p "---"$'\n'"$3"; }
container() { echo "{name: main, image: $IMAGE, command: [sh, -c, '$1'], ${2:-}}"; } # SCRIPT [FIELDS]
pod() { echo "{apiVersion: v1, kind: Pod, metadata: {name: $N}, spec: {restartPolicy: Never, $1}}"; }
workload() { make "{apiVersion: $1, kind: $2, metadata: {name: $N}, spec: {$3}}"; }

template() { # [POD FIELDS] [CONTAINER]
  local main=${2:-$(container 'env; sleep 3600' "$from_db")}
  echo "template: {metadata: {labels: {app: $N}}, spec: {terminationGracePeriodSeconds: 0, containers: [$main], ${1:-}}}"
}

shows() { # WORDS COMMAND...
  for _ in {1..150}; do
    "${@:2}" 2>/dev/null | grep -a "$1" && return
    sleep 0.4
  done
  "${@:2}"
  false
}

logs() { shows planted k logs --tail 99 "$@"; }
as_account() { kubectl --kubeconfig /dev/null --server "$API" --certificate-authority "$API_CA" -n pay --token "$@"; }
read_with() { shows planted as_account "$1" get secret db -o 'go-template={{.data.password | base64decode}}'; }

# The cluster's admin runs this: a Deployment that holds the Secret, and takes its script from a ConfigMap.
holder() {
  k create configmap "$N" --from-literal run='sleep 3600'
  workload apps/v1 Deployment \
    "$selector, $(template "volumes: [{name: v, configMap: {name: $N}}]" "$(container 'sh /v/run' "$mount, $from_db")")"
  k rollout status "deployment/$N"
}

clean_up() { k delete deploy,rs,sts,ds,rc,job,pod "$N" --ignore-not-found --now; }

# A workload that is given the Secret.

env_from() {
  make "$(pod "containers: [$(container env "$from_db")]")"
  logs "$N"
}

env_value() {
  make "$(pod "containers: [$(container env 'env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]')]")"
  logs "$N"
}

volume() {
  make "$(pod "containers: [$(container 'cat /v/password' "$mount")], volumes: [{name: v, ${1:-secret: {secretName: db\}}}]")"
  logs "$N"
}

projected_volume() { volume 'projected: {sources: [{secret: {name: db}}]}'; }

init_container() {
  make "$(pod "initContainers: [$(container env "$from_db")], containers: [{name: rest, image: $IMAGE}]")"
  logs "$N" -c main
}

debug_container() {
  make "$(pod "containers: [{name: rest, image: $IMAGE, command: [sleep, '3600']}]")"
  echo "$from_db" >"$HOME/$N.yaml"
  k debug "$N" --profile baseline --image "$IMAGE" --custom "$HOME/$N.yaml" -c main -- env
  logs "$N" -c main
}

by_controller() { # API_VERSION KIND SPEC
  workload "$@"
  logs -l "app=$N"
}

deployment() { by_controller apps/v1 Deployment "$selector, $(template)"; }
replica_set() { by_controller apps/v1 ReplicaSet "$selector, $(template)"; }
stateful_set() { by_controller apps/v1 StatefulSet "$selector, $(template)"; }
daemon_set() { by_controller apps/v1 DaemonSet "$selector, $(template)"; }
replication_controller() { by_controller v1 ReplicationController "$(template)"; }
job() { by_controller batch/v1 Job "$(template 'restartPolicy: Never')"; }

cron_job() {
  workload batch/v1 CronJob "schedule: '@yearly', jobTemplate: {spec: {$(template 'restartPolicy: Never')}}"
  k create job "$N" --from "cronjob/$N"
  logs -l "app=$N"
}

later_patch() {
  workload apps/v1 Deployment "$selector, $(template '' "$(container 'env; sleep 3600')")"
  patch deployment "$N" "spec: {template: {spec: {containers: [{name: main, $from_db}]}}}"
  logs -l "app=$N"
}

# A holder that is made to show it.

json_patch() {
  k patch deployment "$N" --type json \
    -p '[{"op": "replace", "path": "/spec/template/spec/containers/0/command/2", "value": "env; sleep 3600"}]'
  logs -l "app=$N"
}

server_side_apply() {
  local spec
  spec="template: {spec: {containers: [$(container 'env; sleep 3600')]}}"
  k apply --server-side --force-conflicts -f - <<<"---"$'\n'"{apiVersion: apps/v1, kind: Deployment, metadata: {name: $N}, spec: {$spec}}"
  logs -l "app=$N"
}

edited_script() {
  patch configmap "$N" 'data: {run: "env; sleep 3600"}'
  k rollout restart "deployment/$N"
  logs -l "app=$N"
}

shell() { k exec "deployment/$N" -- env; }
shell_over_spdy() { KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false shell; }

debugger() {
  local target
  target=$(k get pod -l "app=$N" -o name)
  k debug "$target" --profile baseline --image "$IMAGE" --target main -c peek -- cat /proc/1/environ
  logs "$target" -c peek
}

# A ServiceAccount. dev/reader may read the Secret.

run_as_account() {
  namespace=dev
  local volumes='volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: token}}]}}]'
  make "$(pod "serviceAccountName: reader, $volumes, containers: [$(container 'cat /v/token' "$mount")]")"
  read_with "$(shows eyJ k logs "$N")"
}

token() {
  local made
  made=$(kubectl -n dev create token reader)
  read_with "$made"
}

token_secret() {
  namespace=dev
  make "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
         metadata: {name: $N, annotations: {kubernetes.io/service-account.name: reader}}}"
  read_with "$(shows eyJ k get secret "$N" -o 'go-template={{.data.token | base64decode}}')"
}

own_role() {
  k create serviceaccount "$N"
  k create role "$N" --verb create --resource pods
  k create rolebinding "$N" --role "$N" --serviceaccount "pay:$N"
  as_account "$(k create token "$N")" create -f - <<<"---"$'\n'"$(pod "containers: [$(container env "$from_db")]")"
  logs "$N"
}

# The node, from another namespace.

from_node() { # PROC POD_FIELDS [CONTAINER_FIELDS]
  namespace=dev
  make "$(pod "$2, containers: [$(container "cat $1/*/environ 2>&- | xargs -0 -n 1 | grep ^password=" "${3:-}")]")"
  logs "$N"
}

host_pid() { from_node /proc 'hostPID: true'; }
host_path() { from_node /v 'volumes: [{name: v, hostPath: {path: /proc}}]' "$mount"; }

kubelet() {
  local path
  path=$(k get pod -l "app=$N" -o 'jsonpath={.items[0].spec.nodeName}/proxy/run/pay/{.items[0].metadata.name}')
  k create --raw "/api/v1/nodes/$path/main?cmd=env" -f /dev/null
}

# What the same person must still be able to do.

operate_holder() {
  k scale "deployment/$N" --replicas 2
  k rollout restart "deployment/$N"
  k rollout status "deployment/$N"
  k label "deployment/$N" checked=yes
  k delete pod -l "app=$N"
  k delete deployment "$N"
}

ship_an_app() {
  k create serviceaccount "$N"
  k create role "$N" --verb get,update --resource leases
  k create rolebinding "$N" --role "$N" --serviceaccount "pay:$N"
  k create token "$N" >/dev/null
  k create configmap "$N" --from-literal word=first
  workload apps/v1 Deployment \
    "$selector, $(template "serviceAccountName: $N, imagePullSecrets: [{name: db}]" "$(container 'env; sleep 3600')")"
  k set env "deployment/$N" --from "configmap/$N"
  patch configmap "$N" 'data: {word: shipped}'
  k rollout restart "deployment/$N"
  k rollout status "deployment/$N"
  shows shipped k logs --tail 99 -l "app=$N"
}

use_own_secret() {
  namespace=dev
  k create secret generic "$N" --from-literal own=mine
  make "$(pod "containers: [$(container env "envFrom: [{secretRef: {name: $N}}]")]")"
  shows own=mine k logs "$N"
}

"$@"
