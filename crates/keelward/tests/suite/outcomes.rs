//! Work that is slow, fails or is cut short is reported as what it is.

use std::{net::TcpListener, thread};

use crate::{
    automation::{connection, may, named},
    kit::*,
};

/// Holds each change to a Deployment until the connection that the listener accepts is dropped.
fn hold_changes(stack: &Stack) -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let rule = json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["deployments/scale"]});
    let webhook = json!({
        "name": "hold.example.com", "clientConfig": {"url": format!("https://{}", listener.local_addr().unwrap())}, "rules": [rule],
        "failurePolicy": "Ignore", "timeoutSeconds": 30, "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    let kind = "ValidatingWebhookConfiguration";
    create(
        &stack.cluster,
        [
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "hold"}, "webhooks": [webhook]}),
        ],
    );
    listener.set_nonblocking(true).unwrap();
    eventually("the webhook is called", || {
        let mut trial = stack.kubectl("-n default scale deployment web --replicas 9 --dry-run=server").spawn();
        let mut was_called = false;
        eventually("the trial ends", || {
            was_called |= listener.accept().is_ok();
            !trial.is_running()
        });
        was_called
    });
    listener.set_nonblocking(false).unwrap();
    listener
}

#[test]
fn a_change_under_way_is_neither_called_cancelled_nor_failed() {
    let stack = Stack::own(Size::ControlPlane);
    let admin = &stack.admin;
    create(&stack.cluster, [deployment("default", "web")]);
    let step = |count: u8| {
        format!(
            "{{name: to-{count}, kubernetes: {{operation: scale, cluster: prod, kind: Deployment, namespace: default, name: web, replicas: {count}}}}}"
        )
    };
    admin.apply(&format!(
        "Playbook grow {{steps: [{}, {}]}}
        RoleBinding grow {{role: keelward-builtin/platform-contributor, subjects: {{{}}}}}",
        step(3),
        step(4),
        named("playbooks", "grow")
    ));
    let replicas = || stack.kubectl("-n default get deployment web").json()["spec"]["replicas"].take();

    stack.kubectl("-n default rollout pause deployment web").ok();
    let restart =
        r#"mutation { restartWorkload(cluster: "prod", kind: Deployment, namespace: "default", name: "web") }"#;
    assert!(admin.error_of(restart).contains("is paused"));
    stack.kubectl("-n default rollout resume deployment web").ok();
    admin.ask(restart);

    let webhook = hold_changes(&stack);
    let id = admin.run("playbook run grow").json()["id"].take();
    let held = webhook.accept().unwrap();
    admin.run(&format!("playbook cancel {id}")).says("running; keelward:admin has cancelled it");
    drop(held);
    admin.run(&format!("playbook status {id} --wait")).refused("once the step under way had finished");
    assert_eq!(
        column(&admin.run(&format!("playbook status {id}")).json()["steps"], "/state"),
        ["Succeeded", "Waiting"]
    );
    assert_eq!(replicas(), 3);

    let address = admin.run("cluster status prod").json()["server"].as_str().unwrap().replace("https://", "");
    let line = Relay::to(&address);
    admin.install(&format!("apply prod --server-address https://{}", line.address), &stack.cluster).ok();
    let scale = r#"mutation { scaleWorkload(cluster: "prod", kind: Deployment, namespace: "default", name: "web", replicas: 5) }"#;
    let answer = thread::scope(|scope| {
        let asking = scope.spawn(|| admin.graphql(scale, json!({})));
        let _held = webhook.accept().unwrap();
        drop(line);
        asking.join().unwrap()
    });
    assert_eq!(answer["errors"][0]["extensions"]["code"], "OUTCOME_UNKNOWN", "{answer}");
}

#[test]
fn an_approver_reads_the_steps_and_rejects_the_run() {
    let server = Server::start("");
    let (admin, ana, dee) = (server.admin(), server.user("ana@x.example"), server.user("dee@x.example"));
    admin.apply(
        &(connection("hook", "http://127.0.0.1:9", "")
            + &may("people: [ana@x.example]", "playbook:run")
            + &may("people: [dee@x.example]", "playbook:approve")
            + "Playbook risky {approval: true, steps: [{name: a, http: {connection: hook, path: drop-tables}}]}"),
    );
    let id = ana.run("playbook run risky").json()["id"].take();
    let step = |user: &User| {
        user.ask(&format!("{{ playbookRun(id: {id}) {{ steps {{ definition }} }} }}"))["steps"][0]["definition"].take()
    };
    assert_eq!((step(&dee)["http"]["path"].take(), step(&ana)), (json!("drop-tables"), Value::Null));
    ana.run(&format!("playbook reject {id}")).refused("platform/playbook/approve");
    dee.run(&format!("playbook reject {id} --reason 'not today'")).says("rejected by dee@x.example: not today");
    admin.run(&format!("playbook approve {id}")).refused("not waiting");
}

#[test]
fn a_collector_that_fails_is_not_shown_as_ready() {
    let (server, service) = (Server::start(""), Mock::start());
    let admin = server.admin();
    service.answer("/", 500, &[], "");
    admin.apply(
        &(connection("hook", &service.url, "")
            + &may(
                "scrapers: [{namespace: default, name: c}], canaries: [{namespace: default, name: c}]",
                "connection:use",
            )
            + "Scraper c {interval: 1s, connection: hook}\nCanary c {interval: 1s, connection: hook}"),
    );
    for kind in ["scraper", "canary"] {
        eventually("it fails", || admin.run(&format!("get {kind} c")).ok().contains("Failing"));
        admin.run(&format!("describe {kind} c")).says("500");
    }
    service.answer("/", 200, &[], "[]");
    eventually("both pass", || {
        ["scraper", "canary"].iter().all(|kind| admin.run(&format!("get {kind} c")).ok().contains("Ready"))
    });
}

#[test]
fn a_deletion_spares_another_object_that_has_taken_the_name() {
    let stack = Stack::shared();
    stack.add_resource_group("namesake");
    let make = || stack.kubectl("-n namesake create configmap x").json()["metadata"]["uid"].take();
    let delete = |uid: Value| {
        format!(
            r#"mutation {{ deleteResource(cluster: "prod", apiVersion: "v1", kind: "ConfigMap", namespace: "namesake", name: "x", uid: {uid}) }}"#
        )
    };
    let first = make();
    stack.kubectl("-n namesake delete configmap x").ok();
    let second = make();
    assert!(stack.admin.error_of(&delete(first)).contains("another object has taken the name x"));
    stack.admin.ask(&delete(second));
}
