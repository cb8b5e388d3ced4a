//! What one record of the audit log says.

use crate::kit::*;

/// These fields of each record, as one line of JSON values.
fn fields(records: &Value, names: &str) -> Vec<String> {
    let line = |record: &Value| itertools::join(names.split(' ').map(|name| &record[name]), " ").replace('"', "");
    records.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn records_name_what_was_made_and_run_under_which_request_and_how_each_stream_ended() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("whole");
    stack.pod("whole");
    stack.admin.apply("AccessPolicy whole {role: keelward-builtin/contributor, scope: /acme/whole, eligible: {people: [ana@whole.example]}, maxDuration: 1h}");
    let ana = stack.server.user("ana@whole.example").in_namespace("whole");
    let request = ana.run("request create whole --reason test").json()["id"].as_str().unwrap().to_owned();
    let records = |filter: &str| stack.admin.audit(&format!("--access-request {request} {filter}"));

    ana.kubectl("create configmap typed").ok();
    let generated = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "made-"}}"#;
    ana.kubectl("create -f - --dry-run=server").stdin(generated).ok();
    let generated = ana.kubectl("create -f - -o jsonpath={.metadata.name}").stdin(generated).ok();
    assert_eq!(fields(&records("--action k8s/configmaps/write"), "name"), ["typed", "", ""]);
    assert_eq!(fields(&records("--action gateway/created"), "name"), [generated]);

    ana.kubectl(&format!("debug web --image {IMAGE} -c probe -- sh -c 'echo hi'")).ok();
    ana.kubectl(&format!("debug web --image {IMAGE} --copy-to twin -c probe -- sleep 9")).ok();
    let debugged = fields(&records("--outcome allowed"), "action name container image command");
    for expected in [
        format!("k8s/pods/exec web probe {IMAGE} [sh,-c,echo hi]"),
        format!("gateway/created twin probe {IMAGE} [sleep,9]"),
    ] {
        assert!(debugged.contains(&expected), "{debugged:#?}");
    }

    for over_websocket in ["true", "false"] {
        ana.kubectl("exec web -c web -- sh -c 'sleep 1; exit 7'")
            .env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", over_websocket)
            .exits(7, "");
    }
    ana.kubectl("logs web -c web").says("hello");
    ana.kubectl("get --raw '/api/v1/namespaces/whole/services?watch=1&timeoutSeconds=1'").ok();
    let expected = ["k8s/pods/exec web 7", "k8s/pods/exec web 7", "k8s/pods/logs web null", "k8s/services/read  null"];
    eventually("each has its end", || fields(&records("--outcome closed"), "action container exitStatus") == expected);
    assert!(records("--outcome closed")[0]["durationSeconds"].as_f64().unwrap() >= 1.0);
    assert_eq!(records("")[0]["action"], "request/create");
    assert_eq!(stack.admin.audit("--access-request 00000000"), json!([]));
}

#[test]
fn the_attempts_of_someone_who_is_shut_out_keep_their_target_and_do_nothing() {
    let stack = Stack::shared();
    stack.add_resource_group("shut");
    check_each(["locked", "revoked"], |how| {
        let who = format!("{how}@shut.example");
        stack.admin.apply(&format!("RoleBinding shut-{how} {{role: keelward-builtin/contributor, scope: /acme/shut, subjects: {{people: [{who}]}}}}"));
        stack.kubectl(&format!("-n shut create configmap {how}")).ok();
        let user = stack.server.user(&who);
        let path = format!("/k8s/prod/api/v1/namespaces/shut/configmaps/{how}");
        assert_eq!(user.http(&format!("GET {path}")).status, 200);
        let token = column(&user.run("token list").json(), "/id").remove(0);
        let (line, status) =
            if how == "locked" { (format!("lock {who}"), 403) } else { (format!("token revoke {token}"), 401) };
        stack.admin.run(&line).ok();

        let by_api = r#"mutation { deleteResource(cluster: "prod", apiVersion: "apps/v1", kind: "Deployment", namespace: "shut", name: "app") }"#;
        assert!(user.error_of(by_api).contains(how));
        let [deletion, elsewhere] = [&path, "/k8s/absent/api"].map(|path| user.http(&format!("DELETE {path}")));
        assert_eq!((deletion.status, &deletion.text), (status, &elsewhere.text));
        stack.kubectl(&format!("-n shut get configmap {how}")).ok();

        let refused = stack.admin.audit(&format!("--principal {who} --cluster prod --outcome refused"));
        let expected =
            [format!("k8s/deployments/delete shut app {token}"), format!("k8s/configmaps/delete shut {how} {token}")];
        assert_eq!(fields(&refused, "action namespace name credential"), expected);
        assert!(column(&refused, "/reason").iter().all(|reason| reason.contains(how)));
    });
}

#[test]
fn a_refused_change_to_a_person_names_them() {
    let server = Server::start("");
    let ana = server.user("ana@x.example");
    for line in ["lock ben@x.example", "unlock ben@x.example", "token create --for ben@x.example"] {
        ana.run(line).refused("no binding");
    }
    let records = server.admin().audit("--outcome refused --name ben@x.example");
    assert_eq!(column(&records, "/action"), ["platform/lock/write", "platform/lock/write", "platform/token/issue"]);
}
