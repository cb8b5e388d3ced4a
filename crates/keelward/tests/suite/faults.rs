//! Bad days. Nothing acknowledged is lost, and nothing is wrongly allowed.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    sync::Arc,
};

use crate::{
    clusters::{IN_MANY, equals_projection, many_namespaces, versions},
    kit::*,
};

#[test]
fn kill_9_during_applies_loses_nothing_acknowledged_and_splits_none() {
    let mut server = Server::start("");
    let (admin, mut acknowledged) = (server.admin(), Vec::new());
    for round in 0..4 {
        std::thread::scope(|scope| {
            let pairs = (round * 1000..).take_while(|number| {
                admin.run("apply -f -").stdin(short(&format!("Team a{number} {{}}\nTeam b{number} {{}}"))).succeeds()
            });
            let applying = scope.spawn(move || Vec::from_iter(pairs));
            eventually("some are in", || admin.run(&format!("get team a{}", round * 1000 + 2 + round)).succeeds());
            server.process.kill();
            acknowledged.extend(applying.join().unwrap());
        });
        server.restart();
    }
    let teams = column(&admin.run("get teams").json()["items"], "/metadata/name");
    assert!(acknowledged.len() >= 8 && acknowledged.iter().all(|number| teams.contains(&format!("a{number}"))));
    assert!(
        teams.iter().all(|team| teams.contains(&team.replace('a', "b")) && teams.contains(&team.replace('b', "a")))
    );
    assert_eq!(column(&admin.audit("--action platform/team/create"), "/name").len(), teams.len());
    admin.run("audit verify").says("is whole");
}

#[test]
fn a_replica_follows_a_database_that_has_gone_back() {
    let server = Server::start("");
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    let before = admin.apply_command("Team early {}").json()["revision"].take();
    admin.apply("Team admins {members: [ana@x.example]}");
    ana.run("get teams").says("early");
    server.sql(&format!("DELETE FROM records WHERE since > {before}; DELETE FROM revisions WHERE revision > {before}"));
    eventually("the lost change is forgotten", || !ana.run("get teams").succeeds());
    assert_eq!(admin.apply_command("Team late {}").json()["revision"], before.as_i64().unwrap() + 1);
}

#[test]
fn the_projecting_replica_dies_in_a_sync_and_the_other_finishes_the_newer_policy() {
    let mut pair = Pair::start(Size::ControlPlane).with_the_projector_first();
    let (cluster, other) = (&pair.stack.cluster, pair.second.admin());
    many_namespaces(cluster, 300);
    other.run("apply -f -").stdin(short(IN_MANY)).ok();
    eventually("the sync has begun", || cluster_allows(cluster, "ana@x.example", "-n many-0 list pods"));
    pair.stack.server.process.kill();
    let waited = other.apply_command(&IN_MANY.replace("ana@", "ben@")).says("changed");
    assert!(!waited.contains("does not yet"), "{waited}");
    assert!(equals_projection(&other, cluster) && !cluster_allows(cluster, "ana@x.example", "-n many-0 list pods"));

    let before = versions(cluster);
    pair.stack.server.restart();
    pair.second.process.signal("TERM");
    assert!(pair.second.process.ends());
    pair.stack.admin.apply("Team unrelated {}");
    assert_eq!(versions(&pair.stack.cluster), before);
    pair.stack.admin.run("audit verify").says("is whole");
}

#[test]
fn a_replica_that_is_frozen_in_a_sync_writes_nothing_when_it_wakes() {
    let pair = Pair::start(Size::ControlPlane).with_the_projector_first();
    let (cluster, frozen, other) = (&pair.stack.cluster, &pair.stack.server, pair.second.admin());
    many_namespaces(cluster, 300);
    other.run("apply -f -").stdin(short(IN_MANY)).ok();
    eventually("the sync has begun", || cluster_allows(cluster, "ana@x.example", "-n many-0 list pods"));
    frozen.process.signal("STOP");
    other.apply(&IN_MANY.replace("ana@", "ben@"));
    assert!(equals_projection(&other, cluster));

    let before = versions(cluster);
    frozen.process.signal("CONT");
    eventually("it has the cluster again", || {
        frozen.process.output().contains("lost the lease") && frozen.metric("projected_clusters") == 1.0
    });
    other.apply("Team unrelated {}");
    assert_eq!(versions(cluster), before);
}

/// The projector's fence rests on this behaviour of the API server.
#[test]
fn the_api_server_drops_a_write_whose_body_comes_after_its_timeout() {
    let cluster = Cluster::start(Size::ControlPlane, &[]);
    let mut proxy = kubectl(&cluster, "proxy --port 0").spawn();
    let address = proxy.prints("Starting to serve on ");
    for (name, seconds, lands) in [("prompt", 60, true), ("late", 1, false)] {
        let body = json!({"metadata": {"name": name}}).to_string();
        let mut stream = std::net::TcpStream::connect(address.trim()).unwrap();
        let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{name}?timeout={seconds}s");
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream, "PUT {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n\r\n").unwrap();
        std::thread::sleep(std::time::Duration::from_secs(2));
        let _ = stream.write_all(body.as_bytes()).and_then(|()| stream.read_to_end(&mut Vec::new()));
        assert_eq!(kubectl(&cluster, &format!("get clusterrole {name}")).succeeds(), lands, "{name}");
    }
}

#[test]
fn a_lock_on_one_replica_ends_a_shell_on_another_and_one_cut_off_allows_nothing() {
    needs_pods!();
    let mut pair = Pair::start(Size::Node);
    pair.stack.add_resource_group("pay");
    pair.stack.pod("pay");
    let [ana, ben] = ["apps-operator", "contributor"]
        .map(|role| pair.second.with_token(&pair.stack.user_with_role(role, "pay").token).in_namespace("pay"));
    let (mut hers, mut his, admin) = (ana.shell(), ben.shell(), &pair.stack.admin);
    eventually("both are listed on the first replica", || {
        column(&admin.run("streams").json(), "/resource") == ["pods/exec"; 2]
    });
    admin.run("lock apps-operator@pay.example").ok();
    hers.ends();
    assert!(his.is_running());

    pair.relay.cut();
    admin.run("lock contributor@pay.example").ok();
    his.ends();
    let pods = "GET /k8s/prod/api/v1/namespaces/pay/pods";
    assert_eq!(
        (ben.http(pods).status, ben.http("GET /readyz").status, ben.http("GET /healthz").status),
        (503, 503, 200)
    );
    pair.relay.restore();
    eventually("it catches up", || ben.http(pods).status == 403);

    pair.postgres.restart();
    eventually("writes work again", || admin.run("unlock contributor@pay.example").succeeds());
    eventually("on both", || ben.http(pods).status == 200);
    assert_eq!(ana.http(pods).status, 403);
    admin.run("audit verify").says("is whole");
}

#[test]
fn automation_and_replay_work_on_postgresql_and_run_once_among_replicas() {
    use crate::automation::{connection, may};
    let (pair, hook) = (Pair::start(Size::ControlPlane), Mock::start());
    let admin = pair.second.admin();
    hook.answer("/list", 200, &[], r#"[{"name": "a"}, {"name": "b"}]"#);
    admin.apply(
        &(connection("hook", &hook.url, "")
            + &may(
                "notifications: [{name: it}], scrapers: [{name: it}], playbooks: [{name: it}]",
                "read, connection:use, playbook:run",
            )
            + "Scraper it {connection: hook, path: list, interval: 1h}
        Notification it {playbook: {name: it}, events: [locked]}
        Playbook it {steps: [{name: s, http: {connection: hook, path: ran}}]}"),
    );
    admin.run("lock ana@x.example").ok();
    eventually("both jobs", || {
        admin.run("playbook runs").ok().contains("Succeeded")
            && admin.run("catalogue search --name b").ok().contains("scraper:default/it/b")
    });
    assert_eq!((hook.received("/list").len(), hook.received("/ran").len()), (1, 1));
    let deny = may("playbooks: [{name: it}]", "connection:use").replace("{role:", "{deny: true, role:");
    admin.run("diff -f - --replay 1h").stdin(short(&deny)).says("playbook:default/it would have been refused once");
    admin.ask("{ audit(filter: {routine: false}) { id } }");
}

#[test]
fn a_full_disk_refuses_writes_and_loses_nothing() {
    needs_pods!();
    let dir = Arc::new(tempfile::tempdir().unwrap());
    struct Mount<'a>(&'a std::path::Path);
    impl Drop for Mount<'_> {
        fn drop(&mut self) {
            Run::new("umount", "--lazy").arg(self.0).finish();
        }
    }
    Run::new("mount", "-t tmpfs -o size=16m tmpfs").arg(dir.path()).ok();
    let (_mount, filler) = (Mount(dir.path()), dir.path().join("filler"));
    let mut stack = Stack::new(Server::start_in(dir.clone(), "", &[]), Cluster::start(Size::ControlPlane, &[]));
    let (admin, nobody) = (stack.admin.clone(), stack.server.user("nobody@x.example"));
    std::fs::write(&filler, vec![0; 20 << 20]).unwrap_err();
    let stored = (0..5000).take_while(|number| admin.apply_command(&format!("Team t{number} {{}}")).succeeds()).count();
    admin.kubectl("create configmap unrecorded").refused("the audit log cannot be written");
    nobody.kubectl("get --raw /api/v1/pods").refused("no binding");

    std::fs::remove_file(filler).unwrap();
    eventually("it recovers by itself", || admin.kubectl("create configmap recorded").succeeds());
    stack.server.restart();
    assert_eq!(column(&admin.run("get teams").json()["items"], "/metadata/name").len(), stored);
    stack.kubectl("get configmap unrecorded").refused("not found");
    admin.run("audit verify").says("is whole");
}

#[test]
fn a_hanging_cluster_delays_no_other() {
    let (stack, other) = (Stack::own(Size::ControlPlane), Cluster::start(Size::ControlPlane, &[]));
    stack.admin.add_cluster("other", &other);
    other.signal("STOP");
    let _stuck =
        [(); 5].map(|()| stack.admin.kubectl(&format!("get pods --server {}/k8s/other", stack.server.url)).spawn());
    stack
        .admin
        .apply_command("RoleBinding ana {role: keelward-builtin/reader, subjects: {people: [ana@x.example]}}")
        .says("the RBAC of other does not yet");
    assert!(cluster_allows(&stack.cluster, "ana@x.example", "list pods"));
    stack.server.user("ana@x.example").kubectl("get pods").ok();
    assert_eq!([stack.admin.cluster_state("prod"), stack.admin.cluster_state("other")], ["InSync", "Unreachable"]);
    other.signal("CONT");
    eventually("it catches up", || cluster_allows(&other, "ana@x.example", "list pods"));
}

#[test]
fn slow_silent_and_oversized_clients_are_dropped_while_others_are_served() {
    let server = Server::start("");
    let admin = server.admin();
    let mute = std::net::TcpStream::connect(server.address()).unwrap();
    mute.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    let says = |text: &str| {
        let mut stream = admin.tls();
        let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
        Box::new(stream) as Box<dyn Read>
    };
    let oversized = says(&format!("GET /healthz HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(70_000)));
    let unfinished: Vec<_> = (0..50).map(|_| says("GET /healthz HTTP/1.1\r\nhost")).collect();
    let mut clients = BTreeMap::from([
        ("an unfinished head", unfinished),
        ("only the HTTP/2 preface", vec![says("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")]),
        ("no TLS handshake", vec![Box::new(mute) as Box<dyn Read>]),
        ("an oversized head", vec![oversized]),
    ]);
    admin.run("whoami").ok();
    let kinds: Vec<&str> = clients.keys().copied().collect();
    check_each(kinds, |kind| {
        for mut client in clients.remove(kind).unwrap() {
            let mut answer = Vec::new();
            let waited_in_vain =
                client.read_to_end(&mut answer).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock);
            assert!(!waited_in_vain && !answer.starts_with(b"HTTP/1.1 200"));
        }
    });
}
