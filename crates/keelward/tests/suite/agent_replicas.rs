//! Agents of several replicas, behind a real load balancer and a proxy.

use std::sync::Arc;

use keelward_lab::{Postgres, free_port};

use crate::kit::*;

/// Two replicas behind nginx, which ends TLS with a certificate of its own. No agent runs yet.
struct Balanced {
    replicas: [Server; 2],
    /// Reaches the replicas through nginx.
    admin: User,
    cluster: Cluster,
    _nginx: Running,
    _postgres: Postgres,
}

impl Balanced {
    /// `flags` are for each replica.
    fn start(flags: &str) -> Self {
        let (postgres, cluster) = (Postgres::start(), Cluster::start(Size::ControlPlane, &[]));
        let (key, dir) = (keelward_store::vault::Keyring::generate_key(), Arc::new(tempfile::tempdir().unwrap()));
        let (address, keys) = (format!("127.0.0.1:{}", free_port()), cluster.dir.path().display().to_string());
        let flags = format!("--public-url https://{address} --tls-ca {keys}/ca.crt {flags}");
        let variables = [("KEELWARD_DATABASE_URL", postgres.url()), ("KEELWARD_ENCRYPTION_KEY", &key)];
        let replicas = [(); 2].map(|()| Server::start_in(dir.clone(), &flags, &variables));

        let mut admin = replicas[0].admin();
        let [first, second] = replicas.each_ref().map(Server::address);
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
        // As root, nginx looks up a user to become, and its default may not exist.
        let user = if rustix::process::geteuid().is_root() { "user root;" } else { "" };
        let configuration = format!(
            "{user} daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{
                access_log off; {}
                upstream replicas {{ server {first}; server {second} backup; }}
                server {{
                    listen {address} ssl; ssl_certificate {keys}/server.crt; ssl_certificate_key {keys}/server.key;
                    location / {{
                        proxy_pass https://replicas; proxy_http_version 1.1; proxy_buffering off; proxy_connect_timeout 1s;
                        proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
                    }}
                }}
            }}",
            temporary.join(" ")
        );
        let configuration = admin.file("nginx.conf", configuration);
        let nginx = Run::new("nginx", &format!("-e stderr -c {configuration} -p")).arg(admin.home.path()).spawn();
        (admin.url, admin.ca) = (format!("https://{address}"), cluster.dir.path().join("ca.crt"));
        eventually("nginx serves", || admin.run("whoami").succeeds());
        admin.install("add prod --agent --no-deployment", &cluster).ok();
        Self { replicas, admin, cluster, _nginx: nginx, _postgres: postgres }
    }
}

/// A request that hangs counts as one that fails.
fn serves(user: &User) -> bool {
    user.kubectl("get --raw /api/v1/namespaces/default --request-timeout 2s").succeeds()
}

#[test]
fn any_replica_serves_through_whichever_agent_and_replica_are_left() {
    let (mut lab, proxy) = (Balanced::start(""), Proxy::start());
    let agent = || agent_command(&lab.cluster).env("HTTPS_PROXY", proxy.url("http")).spawn();
    let mut agents = [agent(), agent()];
    lab.admin.waits_for_agents(2);
    let mut targets = proxy.take_targets();
    targets.dedup();
    assert_eq!(targets, [lab.admin.url.trim_start_matches("https://")]);
    assert_eq!(lab.replicas.each_ref().map(|replica| replica.metric("connected_agents")), [2.0, 0.0]);

    let far = lab.replicas[1].admin();
    eventually("the other replica serves", || serves(&far));
    let mut watch = far.kubectl("get configmaps --watch").spawn();
    far.kubectl("create configmap across").ok();
    watch.prints("across");
    let minted = lab.admin.ask(r#"mutation { terminalToken(cluster: "prod", namespace: "default", pod: "web") }"#);
    assert!(serves(&lab.replicas[1].with_token(minted.as_str().unwrap())));

    agents[0].signal("STOP");
    lab.admin.waits_for_agents(1);
    assert!((0..4).all(|_| serves(&far) && serves(&lab.admin)));
    agents[0].signal("CONT");
    agents[1].kill();
    eventually("the first agent serves again", || serves(&far));

    // Whichever replica projects the cluster, there is a time when the agent is on the other.
    let projects = |admin: &User, who: &str| {
        admin.apply(&format!(
            "RoleBinding {who} {{role: keelward-builtin/reader, subjects: {{people: [{who}@x.example]}}}}"
        ));
        assert!(cluster_allows(&lab.cluster, &format!("{who}@x.example"), "list pods"));
    };
    lab.admin.waits_for_agents(1);
    projects(&far, "ana");
    lab.replicas[0].process.signal("STOP");
    eventually("the agent has moved", || lab.replicas[1].metric("connected_agents") == 1.0 && serves(&far));
    lab.replicas[0].restart();
    let near = lab.replicas[0].admin();
    eventually("the restarted replica serves", || serves(&near));
    near.waits_for_agents(1);
    projects(&near, "ben");

    lab.replicas[1].process.kill();
    eventually("the agent has moved back", || serves(&near));
}

#[test]
fn a_replica_that_cannot_reach_the_other_does_not_claim_that_there_is_no_agent() {
    let nowhere = format!("127.0.0.1:{}", free_port());
    let lab = Balanced::start(&format!("--peer-address {nowhere}"));
    let _agent = agent_command(&lab.cluster).spawn();
    eventually("the agent's own replica serves", || {
        lab.replicas[0].admin().http("GET /k8s/prod/version").status == 200
    });
    let words = format!("unless to the replica at {nowhere}, which this one cannot reach");
    eventually("the other says why it does not", || {
        lab.replicas[1].admin().http("GET /k8s/prod/version").text.contains(&words)
    });
}
