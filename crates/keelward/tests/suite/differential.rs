//! The same requests go to the API server and through the gateway, and the answers agree but where the docs say not.

use futures::StreamExt;
use tokio_tungstenite::{WebSocketStream, tungstenite::protocol::Role};

use crate::kit::*;

/// `METHOD PATH`, then any of `| header: value`, `| = body`, `| websocket PROTOCOL`, and `| differs for WHOM: ROW`,
/// where the row is one of the table in docs/gateway.md. `~` is the namespace's path, and `~apps` its path in `apps`.
const REQUESTS: &str = r#"
GET /version
GET /version/
GET /healthz
GET /livez
GET /readyz?verbose
GET /api
GET /apis | accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList
GET /api/v1
GET /apis/apps
GET /apis/apps/v1 | accept: application/vnd.kubernetes.protobuf
GET /apis/nothing/v1
GET /openapi/v3/apis/batch/v1
GET /openapi/v3/apis/batch/v1?hash=stale
GET /openapi/v2 | accept: application/com.github.proto-openapi.spec.v2@v1.0+protobuf | accept-encoding: gzip
GET /metrics/absent
GET /readyz/etcd
GET /apis/nothing/v1/things
GET ~/configmaps
GET ~/configmaps/
GET ~/configmaps?limit=1
GET ~/configmaps?labelSelector=size%3Dlarge
GET ~/configmaps?labelSelector=%21%21
GET ~/configmaps?fieldSelector=metadata.name%3Done
GET ~/configmaps?resourceVersion=nonsense
GET ~/configmaps | accept: application/json;as=Table;g=meta.k8s.io;v=v1
GET ~/configmaps | accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1
GET ~/configmaps/one
GET ~/configmaps/%6Fne?pretty=true
GET ~/configmaps/one | accept: application/yaml
GET ~/configmaps/one | accept: application/vnd.kubernetes.protobuf
GET ~/configmaps/one | accept: application/cbor
GET ~/configmaps/one | accept: text/html
GET ~/configmaps/one | origin: https://elsewhere.example
GET ~/configmaps/large | accept-encoding: gzip
GET ~/configmaps/missing
HEAD ~/configmaps/one
GET ~/secrets/db
GET ~/secrets/db | accept: application/vnd.kubernetes.protobuf
GET ~apps/deployments/app/scale
GET ~apps/deployments/app/status
GET /api/v1/configmaps?fieldSelector=metadata.name%3Dlarge | differs for narrow: a list or watch with `-A`
GET /api/v1/namespaces/kube-system/configmaps/missing
GET /api/v1/nodes/missing
GET /api/v1/namespaces?labelSelector=kubernetes.io/metadata.name%3Dalike | differs for narrow: `get namespaces`
GET ~/configmaps//one | differs for both: a path that could be read in two ways
GET ~/configmaps?watch=0&watch=1 | differs for both: a path that could be read in two ways
POST ~/configmaps?dryRun=All | = {"metadata": {"name": "new"}}
POST ~/configmaps?dryRun=All | content-type: application/yaml | = metadata: {name: new}
POST ~/configmaps?dryRun=All | content-type: text/plain | = words
POST ~/configmaps?dryRun=All | = {"metadata": {"name": "one"}}
POST ~/configmaps?dryRun=All | = {"metadata": {"name": "Not Valid"}}
POST ~/configmaps?dryRun=All | = {"metadata": {"name": "new"}, "stray": 1}
POST ~/configmaps?dryRun=All&fieldValidation=Strict | = {"metadata": {"name": "new"}, "stray": 1}
POST ~/configmaps?dryRun=All | = {"metadata
POST ~/configmaps/one | = {}
PUT ~/configmaps/one?dryRun=All | = {"metadata": {"name": "one"}, "data": {"k": "2"}}
PUT ~/configmaps/one?dryRun=All | = {"metadata": {"name": "one", "resourceVersion": "1"}}
PATCH ~/configmaps/one?dryRun=All | content-type: application/merge-patch+json | = {"data": {"k": "2"}}
PATCH ~/configmaps/one?dryRun=All | content-type: application/strategic-merge-patch+json | = {"data": {"k": null}}
PATCH ~/configmaps/one?dryRun=All | content-type: application/json-patch+json | = [{"op": "remove", "path": "/data"}]
PATCH ~/configmaps/new?dryRun=All&fieldManager=t | content-type: application/apply-patch+yaml | = {apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
PATCH ~apps/deployments/app/scale?dryRun=All | content-type: application/merge-patch+json | = {"spec": {"replicas": 2}}
DELETE ~/configmaps/one?dryRun=All
DELETE ~/configmaps/one?dryRun=All | = {"preconditions": {"uid": "another"}}
DELETE ~/configmaps?dryRun=All&labelSelector=size%3Dnone
POST /api/v1/namespaces?dryRun=All | = {"metadata": {"name": "alike-new"}}
POST ~/pods/web/eviction?dryRun=All | = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web"}}
GET ~/configmaps?watch=1&resourceVersion=0&timeoutSeconds=1&fieldSelector=metadata.name%3Done
GET ~/configmaps?watch=1&resourceVersion=0&timeoutSeconds=1&fieldSelector=metadata.name%3Done | accept: application/vnd.kubernetes.protobuf;stream=watch
GET /api/v1/watch/namespaces/alike/configmaps/one?resourceVersion=0&timeoutSeconds=1
GET ~/configmaps?watch=1&resourceVersion=0&fieldSelector=metadata.name%3Done | websocket | origin: https://127.0.0.1
GET ~/configmaps?watch=1&resourceVersion=0&fieldSelector=metadata.name%3Done | websocket base64.binary.k8s.io | origin: http://localhost:4466
GET ~/configmaps?watch=1&resourceVersion=0 | websocket
GET /api/v1/nodes?watch=1&resourceVersion=0&timeoutSeconds=1&labelSelector=none | websocket | origin: http://localhost
GET ~/pods/web/log
GET ~/pods/web/log?container=missing
GET ~/pods/web/log?follow=true | websocket binary.k8s.io | origin: http://localhost
GET ~/pods/web/exec?command=echo&command=hi&stdout=true | websocket v5.channel.k8s.io
GET ~/pods/web/exec?command=echo&command=hi&stdout=true | websocket v4.channel.k8s.io | origin: http://localhost:4466
GET ~/pods/web/exec?command=true&stdout=true
GET ~/pods/missing/exec?command=true&stdout=true | websocket v5.channel.k8s.io
GET ~/pods/web/portforward?ports=8080 | websocket v4.channel.k8s.io
POST ~/pods/web/exec?command=true&stdout=true | connection: Upgrade | upgrade: SPDY/3.1 | x-stream-protocol-version: v4.channel.k8s.io
POST ~/pods/web/portforward | connection: Upgrade | upgrade: SPDY/3.1 | x-stream-protocol-version: portforward.k8s.io
GET /api/v1/nodes/localhost/proxy
GET /api/v1/nodes/localhost/proxy/healthz
GET /api/v1/nodes/localhost/proxy/logs
"#;

const COMPARED_HEADERS: [&str; 8] = [
    "content-type",
    "content-encoding",
    "etag",
    "location",
    "warning",
    "upgrade",
    "sec-websocket-protocol",
    "x-stream-protocol-version",
];

/// One way to the cluster, as one user.
struct Way {
    client: reqwest::Client,
    origin: String,
    prefix: &'static str,
    headers: Vec<(&'static str, String)>,
}

impl Way {
    fn new(ca: &std::path::Path, origin: &str, prefix: &'static str, token: &str) -> Self {
        let client = User::http_client_builder(ca).http1_only().build().unwrap();
        Self { client, origin: origin.into(), prefix, headers: vec![("authorization", format!("Bearer {token}"))] }
    }

    fn gateway(user: &User) -> Self {
        Self::new(&user.ca, &user.url, "/k8s/prod", &user.token)
    }

    fn request(&self, line: &str) -> reqwest::RequestBuilder {
        let mut parts = line.split(" | ");
        let (method, path) = parts.next().unwrap().split_once(' ').unwrap();
        let path = path.replace("~apps", "/apis/apps/v1/namespaces/alike").replace('~', "/api/v1/namespaces/alike");
        let mut request = self.client.request(method.parse().unwrap(), format!("{}{}{path}", self.origin, self.prefix));
        let mut headers = self.headers.iter().map(|(name, value)| (*name, value.as_str())).collect::<Vec<_>>();
        for part in parts.filter(|part| !part.starts_with("differs")) {
            if let Some(body) = part.strip_prefix("= ") {
                request = request.body(body.to_owned());
                headers.extend((!line.contains("content-type")).then_some(("content-type", "application/json")));
            } else if let Some(protocol) = part.strip_prefix("websocket") {
                headers.extend([("connection", "Upgrade"), ("upgrade", "websocket"), ("sec-websocket-version", "13")]);
                headers.push(("sec-websocket-key", "a2VlbHdhcmQtdGVzdC1rZXk="));
                headers.extend(protocol.strip_prefix(' ').map(|protocol| ("sec-websocket-protocol", protocol)));
            } else {
                headers.push(part.split_once(": ").unwrap());
            }
        }
        headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    async fn socket(&self, line: &str) -> WebSocketStream<reqwest::Upgraded> {
        let response = self.request(line).send().await.unwrap();
        assert_eq!(response.status(), 101, "{line}");
        WebSocketStream::from_raw_socket(response.upgrade().await.unwrap(), Role::Client, None).await
    }

    /// The status, the headers that clients act on, and the body or the first message.
    async fn answer(&self, line: &str) -> Value {
        let response = self.request(line).send().await.unwrap();
        let mut answer = json!({"status": response.status().as_u16()});
        for name in COMPARED_HEADERS {
            answer[name] = response.headers().get_all(name).iter().map(|value| value.to_str().unwrap()).collect();
        }
        if let Some(location) = answer["location"][0].as_str() {
            answer["location"] = json!(location.strip_prefix(self.prefix));
        }
        let body = match answer["status"].as_u64().unwrap() {
            // Who refuses shows in the words, and a redirect's page repeats its location.
            301 | 403 => return json!({"status": answer["status"], "location": answer["location"]}),
            101 if !line.contains("websocket") => Default::default(),
            101 => {
                let upgraded = response.upgrade().await.unwrap();
                let mut socket = WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await;
                // A stream opens with an empty message on each channel.
                let mut message = Default::default();
                while let Some(Ok(next)) = socket.next().await {
                    message = next.into_data();
                    if message.len() > 2 {
                        break;
                    }
                }
                message
            }
            _ => response.bytes().await.unwrap(),
        };
        answer["body"] = serde_json::from_slice(&body).map_or_else(|_| hex::encode(&body).into(), steady);
        answer
    }
}

/// Without what differs from one moment to the next.
fn steady(value: Value) -> Value {
    let varies =
        |key: &str| ["resourceVersion", "uid", "creationTimestamp", "time", "continue", "cells"].contains(&key);
    match value {
        Value::Array(items) => items.into_iter().map(steady).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key.clone(), if varies(&key) { true.into() } else { steady(value) }))
            .collect(),
        other => other,
    }
}

/// For whom a line of [`REQUESTS`] is answered differently, and the row of the docs that says so.
fn expected_difference(line: &str) -> Option<(&str, &str)> {
    let (_, rest) = line.split_once("differs for ")?;
    rest.split_once(": ")
}

#[test]
fn the_docs_list_every_expected_difference() {
    let docs = std::fs::read_to_string(repository().join("docs/gateway.md")).unwrap();
    let differences: Vec<_> = REQUESTS.lines().filter_map(expected_difference).collect();
    assert!(!differences.is_empty());
    check_each(differences, |(_, row)| assert!(docs.contains(&format!("| {row}")), "the docs lack {row:?}"));
}

#[test]
fn the_gateway_answers_as_the_api_server_does_but_for_what_the_docs_list() {
    needs_pods!();
    let stack = Stack::own(Size::Node);
    stack.add_resource_group("alike");
    stack.pod("alike");
    let map = |name: &str, text: String| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "alike", "name": name, "labels": {"size": name}}, "data": {"k": text}});
    create(&stack.cluster, [map("one", "1".into()), map("large", "x".repeat(200_000)), deployment("alike", "app")]);
    stack.kubectl("-n alike create secret generic db --from-literal k=v").ok();
    stack.kubectl("-n kube-system create serviceaccount root").ok();
    stack.kubectl("create clusterrolebinding root --clusterrole cluster-admin --serviceaccount kube-system:root").ok();
    let root = stack.kubectl("-n kube-system create token root").ok();
    let server = stack.kubectl("config view -o jsonpath={.clusters[0].cluster.server}").ok();
    let directly = || Way::new(&stack.cluster.dir.path().join("ca.crt"), &server, "", &root);
    let mut narrow_directly = directly();
    narrow_directly.headers.push(("impersonate-user", "oidc:contributor@alike.example".into()));
    let as_admin = (directly(), Way::gateway(&stack.admin));
    let as_narrow = (narrow_directly, Way::gateway(&stack.user_with_role("contributor", "alike")));

    let mut statuses = std::collections::BTreeSet::new();
    check_each(itertools::iproduct!(REQUESTS.trim().lines(), ["admin", "narrow"]), |(line, who)| {
        let (direct, gateway) = if who == "admin" { &as_admin } else { &as_narrow };
        let both = async {
            tokio::time::timeout(WAIT_TIMEOUT, async { tokio::join!(direct.answer(line), gateway.answer(line)) }).await
        };
        let (direct, gateway) = block_on(both).expect(line);
        statuses.insert(gateway["status"].as_u64().unwrap());
        let should_differ = expected_difference(line).is_some_and(|(whom, _)| whom == who || whom == "both");
        assert_eq!(
            direct != gateway,
            should_differ,
            "{who}: {line}\n  direct:  {:.600}\n  gateway: {:.600}",
            direct.to_string(),
            gateway.to_string()
        );
    });
    assert!(statuses.is_superset(&[101, 200, 201, 301, 400, 403, 404, 406, 409, 415, 422].into()), "{statuses:?}");
}

#[test]
fn watches_that_the_gateway_filters_or_masks_work_over_websocket() {
    let stack = Stack::shared();
    stack.add_resource_group("sockets");
    stack.kubectl("-n sockets create secret generic db --from-literal k=planted").ok();
    let way = Way::gateway(&stack.user_with_role("reader", "sockets"));
    let next = |socket: &mut WebSocketStream<_>| -> Value {
        let message = block_on(async { tokio::time::timeout(WAIT_TIMEOUT, socket.next()).await }).unwrap();
        serde_json::from_str(message.unwrap().unwrap().to_text().unwrap()).unwrap()
    };

    let secrets =
        "GET /api/v1/namespaces/sockets/secrets?watch=1&resourceVersion=0 | websocket | origin: http://localhost";
    assert_eq!(block_on(way.answer(secrets))["status"], 403);
    let mut masked = block_on(way.socket(&format!("{secrets} | keelward-redact: true")));
    assert_eq!(next(&mut masked)["object"]["data"], json!({"k": "(hidden)"}));

    let mut namespaces =
        block_on(way.socket("GET /api/v1/namespaces?watch=1&resourceVersion=0 | websocket base64.binary.k8s.io"));
    assert_eq!(next(&mut namespaces)["object"]["metadata"]["name"], "sockets");
    create(&stack.cluster, [namespace("sockets-more", json!({}))]);
    assert_eq!(next(&mut namespaces)["object"]["code"], 410);

    stack.admin.run("lock reader@sockets.example").ok();
    let end = block_on(async { tokio::time::timeout(WAIT_TIMEOUT, masked.next()).await }).unwrap();
    assert!(matches!(end, Some(Err(_))), "a watch that is cut must not end cleanly: {end:?}");
}

#[test]
fn kubectl_proxy_works_with_the_servers_path_and_is_told_so_without_it() {
    let stack = Stack::shared();
    stack.add_resource_group("proxied");
    let reader = stack.user_with_role("reader", "proxied");
    let through = |flags: &str, line: &str| {
        let mut proxy = reader.kubectl(&format!("proxy --port 0 {flags}")).spawn();
        let (method, path) = line.split_once(' ').unwrap();
        let url = format!("http://{}{path}", proxy.prints("Starting to serve on "));
        Reply::to(User::http_client(&reader.ca).request(method.parse().unwrap(), url))
    };
    assert_eq!(through("--append-server-path", "GET /api/v1/namespaces/proxied/pods").json()["kind"], "PodList");
    let lines = ["GET /api/v1/namespaces/proxied/pods", "GET /apis", "GET /version", "DELETE /apis/apps/v1/x"];
    check_each(lines, |line| {
        let status = through("", line).json();
        assert!(
            status["code"] == 400 && status["message"].as_str().unwrap().contains("--append-server-path"),
            "{status}"
        );
    });
}

#[test]
fn kubectl_gets_a_raw_path_and_is_warned_of_a_filtered_list() {
    let stack = Stack::shared();
    stack.add_resource_group("warned");
    let reader = stack.user_with_role("reader", "warned");
    reader.kubectl("get --raw /healthz").says("ok");
    reader.kubectl("get namespaces").says("Warning: keelward: only the namespaces in which you have a right are shown");
}
