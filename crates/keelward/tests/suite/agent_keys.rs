//! Who is taken for a cluster's agent, and for how long.

use base64::{Engine, prelude::BASE64_STANDARD};
use keelward_tunnel::{Tunnel, client_builder, dial, protocol::Hello};

use crate::kit::*;

/// What someone would send who has copied the Secrets of a cluster's agent.
fn copied_hello(cluster: &Cluster) -> Hello {
    let entry = |secret: &str, name: &str| {
        let secret = kubectl(cluster, &format!("-n keelward-system get secret keelward-agent-{secret}")).json();
        String::from_utf8(BASE64_STANDARD.decode(secret["data"][name].as_str().unwrap()).unwrap()).unwrap()
    };
    Hello {
        version: "0.0.9".into(),
        host: "copy\u{1b}[31m".into(),
        cluster_uid: kubectl(cluster, "get namespace kube-system -o jsonpath={.metadata.uid}").ok(),
        enrolment: entry("enrolment", "token"),
        keys: column(&serde_json::from_str(&entry("keys", "keys.json")).unwrap(), "/secret"),
    }
}

/// A tunnel that serves nothing, or the words of the refusal.
fn connect(server: &Server, path: &str, token: &str) -> Result<Tunnel, String> {
    let ca = reqwest::Certificate::from_pem(&std::fs::read(server.admin().ca).unwrap()).unwrap();
    let client = client_builder().no_proxy().tls_certs_only([ca]).build().unwrap();
    block_on(async {
        let socket = dial(&client, &format!("{}{path}", server.url), token).await.map_err(|error| error.to_string())?;
        Ok(Tunnel::serving(socket, async |stream| stream.accept().await.map(drop)))
    })
}

fn refusal(server: &Server, cluster: &str, hello: &Hello) -> String {
    connect(server, &format!("/agent/{cluster}"), &hello.to_token()).err().expect("it was admitted")
}

fn stack() -> Stack {
    Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]))
}

#[test]
fn a_key_opens_only_its_own_cluster_and_an_enrolment_works_once() {
    let stack = stack();
    let hello = copied_hello(&stack.cluster);
    stack.admin.run("cluster manifest staging --agent").ok();
    let stored = stack.server.count(&format!(
        "SELECT count(*) FROM records WHERE body LIKE '%{}%' OR body LIKE '%{}%'",
        hello.keys[0], hello.enrolment
    ));
    assert_eq!(stored, 0);

    let digest = keelward_authority::digest_of(&hello.keys[0]);
    let cases = [
        ("staging", hello.clone(), "no agent of a cluster named \"staging\""),
        ("unknown", hello.clone(), "no agent of a cluster named \"unknown\""),
        ("prod", Hello { keys: vec!["k".repeat(64)], ..hello.clone() }, "its enrolment was used"),
        ("prod", Hello { keys: vec![digest], ..hello.clone() }, "no agent of a cluster"),
        ("prod", Hello { cluster_uid: "other".into(), ..hello.clone() }, "runs in another cluster"),
    ];
    check_each(cases, |(cluster, hello, words)| {
        let refusal = refusal(&stack.server, cluster, &hello);
        assert!(refusal.contains("401") && refusal.contains(words), "{refusal}");
    });
    assert!(connect(&stack.server, "/agent/prod", &stack.admin.token).is_err());
    assert!(connect(&stack.server, "/replica/agents", &hello.to_token()).is_err());
    assert_eq!(stack.server.with_token(&hello.to_token()).http("GET /k8s/prod/version").status, 401);
    eventually("the attempts are on record", || {
        stack.admin.audit("--action agent/connect --outcome refused")[0].is_object()
    });

    // The control is also an agent of an earlier release.
    let _copy = connect(&stack.server, "/agent/prod", &hello.to_token()).unwrap();
    eventually("it is in the status", || {
        stack.admin.run("cluster status prod").ok().contains("copy[31m: version 0.0.9")
    });
}

#[test]
fn rotate_ends_a_copied_key_and_spares_the_streams_of_the_real_agent() {
    let mut stack = stack();
    let hello = copied_hello(&stack.cluster);
    let mut watch = stack.admin.kubectl("get namespaces --watch").spawn();
    watch.prints("default");
    let copy = connect(&stack.server, "/agent/prod", &hello.to_token()).unwrap();
    eventually("the copy has connected", || stack.server.metric("connected_agents") == 2.0);

    stack.admin.run("cluster rotate prod").says("was replaced");
    block_on(async { tokio::time::timeout(WAIT_TIMEOUT, copy.closed()).await }).unwrap();
    assert!(refusal(&stack.server, "prod", &hello).contains("its key was replaced"));
    stack.kubectl("create namespace later").ok();
    watch.prints("later");
    stack.agent.take();
    let mut agent = agent_command(&stack.cluster).spawn();
    agent.prints("connected");

    // With nobody there to give a new key, the old one ends all the same.
    agent.kill();
    eventually("it has gone", || stack.admin.cluster_state("prod") == "Unreachable");
    stack.admin.run("cluster rotate prod").fails("no agent was there to give a new key");
    let mut agent = agent_command(&stack.cluster).spawn();
    agent.prints("has expired or was rotated");
    assert_eq!(stack.admin.cluster_state("prod"), "NeedsClusterAdmin");
    stack.admin.install("apply prod", &stack.cluster).ok();
    stack.admin.waits_for_agents(1);

    let hello = copied_hello(&stack.cluster);
    agent.kill();
    stack.admin.run("cluster remove prod --force").says("removed");
    assert!(refusal(&stack.server, "prod", &hello).contains("the cluster was removed"));
}

#[test]
fn a_key_renews_itself_at_half_of_its_life_and_a_restored_backup_still_knows_the_agent() {
    let mut stack = stack();
    let set_age = |server: &mut Server, days: i64| {
        let issued_at = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days);
        server.process.kill();
        server.sql(&format!(
            "UPDATE records SET body = json_set(body, '$.agent.key.issuedAt', '{issued_at}')
             WHERE name = 'clusters/prod' AND until IS NULL"
        ));
        server.restart();
    };
    let first = copied_hello(&stack.cluster);
    set_age(&mut stack.server, 16);
    eventually("one renewal", || column(&stack.admin.audit("--action cluster/renew"), "/cluster") == ["prod"]);
    assert!(refusal(&stack.server, "prod", &first).contains("its key was replaced"));
    stack.admin.kubectl("get namespaces").ok();

    // A backup from before the renewal has the digest of the first key.
    let digest = keelward_authority::digest_of(&first.keys[0]);
    stack.server.sql(&format!(
        "UPDATE records SET body = json_set(body, '$.agent.key.digest', '{digest}') WHERE name = 'clusters/prod'"
    ));
    set_age(&mut stack.server, 1);
    eventually("the agent is back", || stack.admin.kubectl("get namespaces").succeeds());

    set_age(&mut stack.server, 31);
    stack.agent.as_mut().unwrap().process.prints("has expired or was rotated");
}
