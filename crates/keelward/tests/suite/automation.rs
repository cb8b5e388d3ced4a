//! Each check that automation makes, with its binding and without.

use crate::kit::*;

pub fn may(subjects: &str, actions: &str) -> String {
    let name = format!("{subjects}{actions}").replace(|c: char| !c.is_alphanumeric(), "");
    format!(
        "Role {name} {{rules: [{{name: r, actions: [{actions}]}}]}}\nRoleBinding {name} {{role: {name}, subjects: {{{subjects}}}}}\n"
    )
}

pub fn named(kind: &str, name: &str) -> String {
    format!("{kind}: [{{namespace: default, name: {name}}}]")
}

pub fn connection(name: &str, url: &str, more: &str) -> String {
    format!("Connection {name} {{type: http, url: \"{url}\", {more}}}\n")
}

fn push(admin: &User, items: Value) {
    admin.run("catalogue push -f -").stdin(items.to_string()).ok();
}

fn names(user: &User, flags: &str) -> Vec<String> {
    column(&user.run(&format!("catalogue search {flags}")).json()["items"], "/name")
}

#[test]
fn a_playbook_uses_its_own_connection_and_a_template_changes_no_structure() {
    let (server, service, elsewhere) = (Server::start(""), Mock::start(), Mock::start());
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    let hook = connection(
        "hook",
        &format!("{}/api", service.url),
        "bearerToken: {fromEnv: TOKEN}, headers: {x-team: planted-header}",
    );
    let playbook = r#"Playbook call {parameters: [{name: id}], steps: [{name: one, http: {connection: hook, path: "/items/{{ params.id }}?by={{ run.startedBy }}", body: '{"id": "{{ params.id }}"}'}}]}"#;
    admin.apply_command(&format!("{hook}{playbook}")).env("TOKEN", "planted-token").ok();
    assert!(!admin.run("get connection hook -o yaml").says("sealed").contains("planted"));
    let call = |id: &str| ana.run("playbook run call --wait -p").arg(format!("id={id}"));

    call("1").refused("no binding gives ana@x.example platform/playbook/run");
    admin.apply(&may("people: [ana@x.example]", "playbook:run"));
    call("1").refused("no binding gives playbook:default/call platform/connection/use");
    assert!(service.received("").is_empty());
    admin.apply(&may(&named("playbooks", "call"), "connection:use"));
    ana.run("playbook run call").fails("the parameter id is required");

    call("a/b?c#\", \"admin\": true").says("succeeded");
    let seen = service.wait_for_request("items");
    assert_eq!(seen.line, "POST /api/items/a%2Fb%3Fc%23%22%2C%20%22admin%22%3A%20true?by=ana%40x.example");
    assert_eq!(seen.body, json!({"id": "a/b?c#\", \"admin\": true"}));
    assert_eq!([&seen.headers["authorization"], &seen.headers["x-team"]], ["Bearer planted-token", "planted-header"]);
    let unsafe_ids = [
        ("..", "would leave the connection's URL"),
        ("../other", "would leave the connection's URL"),
        ("", "a value in a path is empty"),
    ];
    check_each(unsafe_ids, |(id, words)| {
        call(id).refused(words);
    });
    service.answer("/api/items/moved", 307, &[("location", &elsewhere.url)], "");
    call("moved").refused("answered 307");

    let moved = admin.run("get connection hook -o json").ok().replace(&service.url, &elsewhere.url);
    admin.run("apply -f -").stdin(moved).fails("holds only for the address that it was given with");
    assert!(elsewhere.received("").is_empty());
    let uses = admin.audit("--action platform/connection/use");
    assert_eq!(
        (&uses[0]["principal"], &uses[0]["actingFor"], &uses[0]["outcome"]),
        (&json!("playbook:default/call"), &json!("ana@x.example"), &json!("refused"))
    );
}

/// Adds two configs, and playbooks that send what they read to `service`. No playbook may read a config yet.
fn add_playbooks_that_read_configs(admin: &User, service: &Mock) {
    push(
        admin,
        json!([{"type": "config", "name": "db", "tags": {"env": "prod"}, "data": {"host": "db.internal"}}, {"type": "config", "name": "toy"}]),
    );
    admin.apply(&(connection("hook", &service.url, "") + &may("playbooks: [{name: \"*\"}]", "connection:use") + r#"
        Scope prod {targets: [{config: {tagSelector: env=prod}}]}
        Role prod-reader {rules: [{name: r, action: read, resource: {scopeRef: prod}}]}
        Role prod-runner {rules: [{name: r, action: "playbook:run", target: {scopeRef: prod}}]}
        Playbook peek {steps: [{name: s, http: {connection: hook, body: "host {{ config('db').data.host }}"}}]}
        Playbook count {steps: [{name: all, configs: {name: "*"}}, {name: s, http: {connection: hook, body: "count {{ steps.all.configs | length }}"}}]}
        Playbook inner {target: {type: config}, steps: [{name: s, http: {connection: hook, body: "target {{ target.name }}"}}]}
        Playbook outer {steps: [{name: s, playbook: {name: inner, target: db}}]}"#));
}

fn bind_playbook(admin: &User, role: &str, playbook: &str) {
    let subjects = named("playbooks", playbook);
    admin.apply(&format!("RoleBinding {role}-{playbook} {{role: {role}, subjects: {{{subjects}}}}}"));
}

#[test]
fn a_playbook_reads_configs_as_itself() {
    let (server, service) = (Server::start(""), Mock::start());
    let admin = server.admin();
    add_playbooks_that_read_configs(&admin, &service);
    check_each([("peek", "host db.internal"), ("count", "count 1")], |(playbook, sent)| {
        admin
            .run(&format!("playbook run {playbook} --wait"))
            .refused(&format!("no binding gives playbook:default/{playbook} platform/config/read"));
        bind_playbook(&admin, "prod-reader", playbook);
        admin.run(&format!("playbook run {playbook} --wait")).ok();
        service.wait_for_request(sent);
    });
}

#[test]
fn a_playbook_runs_others_as_itself_and_in_no_cycle() {
    let (server, service) = (Server::start(""), Mock::start());
    let admin = server.admin();
    add_playbooks_that_read_configs(&admin, &service);
    let outer = || admin.run("playbook run outer --wait");
    bind_playbook(&admin, "prod-runner", "outer");
    outer().refused("playbook:default/outer platform/config/read");
    bind_playbook(&admin, "prod-reader", "outer");
    outer().ok();
    service.wait_for_request("target db");
    admin.run("delete rolebinding prod-runner-outer").ok();
    outer().refused("playbook:default/outer platform/playbook/run");
    assert_eq!(admin.run("playbook runs inner").json()[0]["actingFor"], "keelward:admin");
    admin.apply_command("Playbook inner {steps: [{name: s, playbook: {name: outer}}]}").fails("it is in a cycle");
}

/// A playbook that needs approval. It calls `path`, and then `after`.
fn risky_playbook(path: &str) -> String {
    format!(
        "Playbook risky {{approval: true, steps: [{{name: a, http: {{connection: hook, path: {path}}}}}, {{name: b, http: {{connection: hook, path: after}}}}]}}"
    )
}

/// Adds [`risky_playbook`], lets Ana run and approve it, and has her start it. Returns the run's ID.
fn start_risky_run(admin: &User, ana: &User, service: &Mock, path: &str) -> String {
    admin.apply(
        &(connection("hook", &service.url, "")
            + &may("playbooks: [{name: risky}]", "connection:use")
            + &may("people: [ana@x.example]", "playbook:run, playbook:approve")
            + &risky_playbook(path)),
    );
    ana.run("playbook run risky").json()["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_run_waits_for_someone_else_to_approve_the_playbook_that_was_started() {
    let (server, service) = (Server::start(""), Mock::start());
    let (admin, ana, ben) = (server.admin(), server.user("ana@x.example"), server.user("ben@x.example"));
    let id = start_risky_run(&admin, &ana, &service, "first");
    ana.run(&format!("playbook approve {id}")).refused("nobody approves a run that they started");
    ben.run(&format!("playbook approve {id}")).refused("platform/playbook/approve");
    ben.run(&format!("playbook status {id}")).refused("may not read");
    admin.apply(&risky_playbook("hang"));
    admin.run(&format!("playbook approve {id}")).refused("has changed since");
    ben.run(&format!("playbook cancel {id}")).refused("platform/playbook/cancel");
    ana.run(&format!("playbook cancel {id}")).says("cancelled");
    assert!(service.received("").is_empty());
}

#[test]
fn a_run_that_is_cut_by_a_crash_is_not_repeated() {
    let (mut server, service) = (Server::start(""), Mock::start());
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    service.answer("/hang", 0, &[], "");
    let id = start_risky_run(&admin, &ana, &service, "hang");
    admin.run(&format!("playbook approve {id}")).says("running");
    service.wait_for_request("hang");
    server.restart();
    ana.run(&format!("playbook status {id} --wait")).refused("interrupted");
    assert_eq!(
        column(&ana.run(&format!("playbook status {id}")).json()["steps"], "/state"),
        ["Interrupted", "Waiting"]
    );
    assert_eq!(service.received("").len(), 1);
}

#[test]
fn cancelling_a_run_cancels_those_that_it_started() {
    let (server, service) = (Server::start(""), Mock::start());
    let admin = server.admin();
    service.answer("/hang", 0, &[], "");
    admin.apply(&(connection("hook", &service.url, "") + &may("playbooks: [{namespace: default}]", "connection:use, playbook:run")
        + "Playbook outer {steps: [{name: a, playbook: {name: inner}}]}
           Playbook inner {steps: [{name: a, http: {connection: hook, path: hang}}, {name: b, http: {connection: hook, path: after}}]}"));
    let id = admin.run("playbook run outer").json()["id"].take();
    service.wait_for_request("hang");
    admin.run(&format!("playbook cancel {}", id.as_str().unwrap())).ok();
    eventually("both are over", || column(&admin.run("playbook runs").json(), "/state") == ["Cancelled"; 2]);
    assert!(service.received("after").is_empty());
}

#[test]
fn a_developer_with_no_write_access_acts_on_a_cluster_through_playbooks() {
    let stack = Stack::own(Size::ControlPlane);
    stack.add_resource_group("pay");
    create(&stack.cluster, [deployment("pay", "web"), deployment("pay", "old")]);
    let (admin, ana, folder) =
        (&stack.admin, stack.user_with_role("reader", "pay"), chart(stack.admin.home.path(), &[]));
    admin.run(&format!("helm install hi {folder} --cluster prod -n pay")).ok();
    admin.run(&format!("helm upgrade hi {folder} --cluster prod -n pay -f -")).stdin("word: newer").ok();
    let step = |operation: &str, more: &str| {
        format!(
            "{{name: {operation}, kubernetes: {{operation: {operation}, cluster: prod, kind: Deployment, namespace: pay, {more}}}}}"
        )
    };
    let steps = [
        step("restart", "name: web"),
        step("scale", "name: web, replicas: \"{{ params.count }}\""),
        step("patch", "name: web, patch: {metadata: {labels: {run: \"r{{ run.id }}\"}}}"),
        step("delete", "name: old"),
    ];
    admin.apply(&(may("people: [reader@pay.example]", "playbook:run")
        + &format!("Playbook fix {{parameters: [{{name: count, default: \"3\"}}], steps: [{}]}}\n", steps.join(", "))
        + "Playbook undo {steps: [{name: s, helmRollback: {cluster: prod, namespace: pay, release: hi}}]}
        RoleBinding playbooks {role: keelward-builtin/reader, scope: /acme/pay, subjects: {playbooks: [{name: fix}, {name: undo}]}}"));
    ana.kubectl("rollout restart deployment web").refused("k8s/deployments/restart");
    ana.run("playbook run fix --wait").refused("no binding gives playbook:default/fix k8s/deployments/restart");
    ana.run("playbook run undo --wait").refused("no binding gives playbook:default/undo helm/releases/rollback");

    admin.apply("RoleBinding playbooks {role: keelward-builtin/contributor, scope: /acme/pay, subjects: {playbooks: [{name: fix}, {name: undo}]}}");
    let id = ana.run("playbook run fix --wait").json()["id"].as_str().unwrap().to_owned();
    ana.run("playbook run undo --wait").ok();
    let deployments = stack.kubectl("-n pay get deployments").json()["items"].take();
    assert_eq!(
        (column(&deployments, "/spec/replicas"), column(&deployments, "/metadata/labels/run")),
        (vec!["3".into()], vec![format!("r{id}")])
    );
    assert!(deployments.to_string().contains("restartedAt"));
    stack.kubectl("-n pay get configmap hi -o yaml").says("word: plain");
    assert_eq!(
        column(&admin.audit("--principal playbook:default/fix --action k8s/deployments/delete"), "/actingFor"),
        ["reader@pay.example"; 2]
    );
}

#[test]
fn a_scraper_lists_a_cluster_only_with_its_binding_and_keeps_no_spec() {
    let stack = Stack::own(Size::ControlPlane);
    stack.add_resource_group("pay");
    create(&stack.cluster, [deployment("pay", "web")]);
    let admin = &stack.admin;
    admin.apply("Scraper apps {interval: 1h, kubernetes: {cluster: prod, apiVersion: apps/v1, kind: Deployment}}");
    eventually("its refusal", || admin.audit("--principal scraper:default/apps --outcome refused") != json!([]));
    assert!(names(admin, "").is_empty());
    admin.apply(
        "RoleBinding scraper {role: keelward-builtin/reader, scope: /acme/pay, subjects: {scrapers: [{name: apps}]}}",
    );
    eventually("its items", || names(admin, "--subtype Kubernetes::Deployment --tags cluster=prod") == ["web"]);
    assert!(!admin.run("catalogue search -o json").ok().contains(IMAGE));
}

#[test]
fn collectors_fill_the_catalogue_only_with_their_binding_and_take_their_items_with_them() {
    let (server, service) = (Server::start(""), Mock::start());
    let admin = server.admin();
    service.answer("/list", 200, &[], json!({"items": [{"name": "a", "size": 1}, {"id": 7}]}).to_string());
    admin.apply(&connection("source", &service.url, "username: u, password: p"));
    let cases = [
        ("Scraper", "scrapers", "config", &["7", "a"][..]),
        ("Topology", "topologies", "component", &["7", "a"]),
        ("Canary", "canaries", "check", &["it"]),
    ];
    check_each(cases, |(kind, plural, of, expected)| {
        let (found, before) = (|| names(&admin, &format!("--type {of} --tags from=it")), service.received("").len());
        admin.apply(&format!("{kind} it {{connection: source, path: /list, interval: 1h, tags: {{from: it}}}}"));
        eventually("its refusal", || {
            admin.audit(&format!("--principal {}:default/it --outcome refused", kind.to_lowercase())) != json!([])
        });
        assert_eq!((found().len(), service.received("").len()), (0, before));
        admin.apply(&may(&named(plural, "it"), "connection:use"));
        eventually("its items", || found() == expected);
        admin.run(&format!("delete {kind} it")).ok();
        eventually("they go", || found().is_empty());
    });
    assert_eq!(service.wait_for_request("list").headers["authorization"], "Basic dTpw");
}

#[test]
fn a_plugin_gets_credentials_only_with_use() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply(&(connection("db", "https://db.example", "bearerToken: planted") + "Plugin backup {}"));
    let plugin = server.user("plugin:default/backup");
    plugin.run("connection db").refused("platform/connection/read");
    admin.apply(&may(&named("plugins", "backup"), "read"));
    assert!(!plugin.run("connection db").says("db.example").contains("planted"));
    plugin.run("connection db --reveal").refused("platform/connection/use");
    admin.apply(&may(&named("plugins", "backup"), "connection:use"));
    plugin.run("connection db --reveal").says("planted");
    admin.run("connection db --reveal").refused("only to a plugin");
}

/// Pushes 300 configs, as JSON lines that were saved on Windows, and returns them.
fn push_many_configs(admin: &User) -> Vec<Value> {
    let item = |number: usize| json!({"type": "config", "name": format!("db-{}-{number:03}", number % 3), "subtype": format!("s{}", number % 5), "tags": {"tenant": format!("t{}", number % 7)}});
    let items: Vec<_> = (0..300).map(item).collect();
    admin
        .run("catalogue push -f -")
        .stdin(format!("\u{feff}{}\r\n", itertools::join(&items, "\r\n")))
        .says("300 items");
    items
}

/// Lets Ana read the configs that this target matches, and denies her those of the subtype `s4`.
fn let_ana_read(admin: &User, target: &str) {
    admin.apply(&format!("Scope some {{targets: [{{config: {{{target}}}}}]}}
        Scope hidden {{targets: [{{config: {{types: [s4]}}}}]}}
        Role reads {{rules: [{{name: r, action: read}}]}}
        RoleBinding some {{role: reads, subjects: {{people: [ana@x.example]}}, constraint: {{resource: {{scopeRef: some}}}}}}
        RoleBinding hidden {{deny: true, role: reads, subjects: {{people: [ana@x.example]}}, constraint: {{resource: {{scopeRef: hidden}}}}}}"));
}

#[test]
fn a_push_is_stored_whole_or_not_at_all_and_the_catalogue_needs_a_right() {
    let server = Server::start("");
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    let items = push_many_configs(&admin);
    admin
        .run("catalogue push -f -")
        .stdin("[{type: config, name: extra}, {type: team, name: x}]")
        .fails("item 2 is wrong");
    assert!(names(&admin, "--name extra").is_empty());
    ana.run("catalogue push -f -").stdin(items[0].to_string()).refused("platform/config/update");
    ana.run("catalogue search").refused("platform/config/read");
}

#[test]
fn a_search_shows_a_reader_exactly_what_the_engine_allows() {
    let server = Server::start("");
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    let items = push_many_configs(&admin);
    let targets = [
        "tagSelector: \"tenant in (t1,t2)\"",
        "name: \"db-1-0*\"",
        "name: \"d*\"",
        "types: [s0, s4]",
        "tagSelector: tenant!=t3",
        "tagSelector: tenant",
        "id: db-2-002",
    ];
    check_each(targets, |target| {
        let_ana_read(&admin, target);
        let questions = items.iter().map(|item| json!({"action": "read", "resource": {"type": "config", "id": item["name"], "name": item["name"], "subtype": item["subtype"], "tags": item["tags"]}}));
        let answers = ana.run("check --batch").stdin(itertools::join(questions, "\n")).ok();
        let mut expected = column(
            &items
                .iter()
                .zip(answers.lines())
                .filter(|(_, answer)| answer.contains("\"allowed\":true"))
                .map(|(item, _)| item.clone())
                .collect(),
            "/name",
        );
        expected.sort();
        let mut paged = names(&ana, "--limit 40");
        while let more @ [_, ..] = &names(&ana, &format!("--limit 40 --after {}", paged.last().unwrap()))[..] {
            paged.extend_from_slice(more);
        }
        assert_eq!(paged, expected, "{target}");
    });
}

#[test]
fn a_view_needs_a_right_and_shows_each_reader_only_what_they_may_read() {
    let server = Server::start("");
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    push_many_configs(&admin);
    let_ana_read(&admin, "id: db-2-002");
    admin.apply("View twos {type: config, match: {name: \"db-2-00*\"}}");
    ana.run("catalogue search --view twos").refused("platform/view/read");
    admin.apply(&may("people: [ana@x.example]", "platform/view/read"));
    assert_eq!(
        [names(&admin, "--view twos"), names(&ana, "--view twos")],
        [&["db-2-002", "db-2-005", "db-2-008"][..], &["db-2-002"]]
    );
}
