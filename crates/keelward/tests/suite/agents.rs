//! Private clusters, which are reached through an agent. `./x test` also runs the tests of kubectl, streams and Helm
//! through one.

use jiff::Timestamp;

use crate::{clusters::equals_projection, kit::*};

const ANCHORS: &str = "-n keelward-system get secrets --field-selector type=keelward.dev/token-anchor -o name";

/// Whether the server's database has any sealed credentials of a cluster.
fn holds_tokens(server: &Server) -> bool {
    server.count("SELECT count(*) FROM secrets WHERE name LIKE 'cluster/%'") > 0
}

#[test]
fn a_cluster_to_which_the_server_has_no_route_is_refused_directly_and_governed_through_an_agent() {
    needs_pods!();
    let (server, cluster) = (Server::start(""), Cluster::start_private(Size::Controllers));
    {
        let _way_out = Relay::out_of(cluster.network.as_ref().unwrap(), server.address());
        let failed = server.admin().install("add prod", &cluster).finish();
        assert_eq!(failed.code, 2);
        check_each(["prod was not registered", "Connection refused", "give --agent"], |words| {
            assert!(failed.stderr.contains(words), "{failed:?}");
        });
        assert_eq!(server.admin().run("cluster list").json(), json!([]));
        assert_eq!(kubectl(&cluster, ANCHORS).ok(), "");
    }

    let stack = Stack::new(server, cluster);
    stack.add_resource_group("shop");
    let ana = stack.user_with_role("contributor", "shop");
    ana.kubectl("create configmap made").ok();
    ana.kubectl("-n default get configmaps").refused("no binding");
    assert!(equals_projection(&stack.admin, &stack.cluster));
    stack.admin.run("cluster verify prod").says(" 0 beyond the policy");
    assert!(!holds_tokens(&stack.server));
    assert_eq!(stack.kubectl(ANCHORS).ok(), "");

    let status = stack.admin.run("cluster status prod").json();
    assert_eq!((&status["route"], &status["noAgentSince"]), (&json!("Agent"), &Value::Null));
    assert_eq!(column(&status["agents"], "/version"), [env!("CARGO_PKG_VERSION")]);
    assert_eq!(stack.server.metric("connected_agents"), 1.0);
    assert_eq!(column(&stack.admin.audit("--action agent/enrol"), "/principal"), ["keelward:agents"]);

    stack.admin.run("cluster remove prod").says("removed");
    eventually("the agent is cut off", || stack.server.metric("connected_agents") == 0.0);
    let everything = "get namespaces,clusterroles,clusterrolebindings,roles,rolebindings,secrets -A -o name";
    eventually("nothing of ours is left", || !stack.kubectl(everything).ok().contains("keelward"));
}

#[test]
fn a_removal_that_ends_unwatched_shows_in_the_status_and_a_new_installation_undoes_it() {
    let mut stack = Stack::with_agent(Server::start(""), Cluster::start(Size::Controllers, &[]));
    let is_installed = |stack: &Stack| stack.kubectl("get namespace keelward-system").succeeds();
    let remove_unwatched = |stack: &mut Stack| {
        eventually("the agent is missed", || stack.admin.cluster_state("prod") == "Unreachable");
        stack.admin.run("cluster remove prod").fails("They go as soon as it can be reached");
        stack.admin.run("cluster status prod").says("being removed, and is closed to the gateway: no agent");
        let _agent = agent_command(&stack.cluster).spawn();
        eventually("the status says so", || stack.admin.run("cluster status prod").ok().contains("objects are gone"));
        eventually("the namespace has gone", || !is_installed(stack));
    };
    stack.agent.take();
    remove_unwatched(&mut stack);

    stack.admin.install("apply prod", &stack.cluster).ok();
    let mut agent = agent_command(&stack.cluster).spawn();
    stack.admin.waits_for_agents(1);
    stack.admin.kubectl("get namespaces").says("default");
    assert!(equals_projection(&stack.admin, &stack.cluster));

    agent.kill();
    remove_unwatched(&mut stack);
    assert_eq!(stack.admin.run("cluster remove prod").json()["cleaned"], true);
}

#[test]
fn a_cluster_that_waits_for_its_agent_is_registered_again_only_with_its_labels() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run("cluster manifest edge --agent --label env=prod").ok();
    admin.run("cluster manifest edge --agent --label env=dev").fails("registered with other labels");
    admin.run("cluster manifest edge --agent --label env=prod").ok();
    admin.run("cluster manifest edge --agent").ok();
    assert_eq!(admin.run("cluster status edge").json()["labels"], json!({"env": "prod"}));
}

#[test]
fn the_status_says_when_an_enrolment_does_not_count() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("RoleBinding ops {role: keelward-builtin/admin, subjects: {people: [ana@x.example]}}");
    server.user("ana@x.example").run("cluster manifest edge --agent").ok();
    for (step, words) in
        [("lock", "admits no agent"), ("unlock", "unused, and good until"), ("forget", "admits no agent")]
    {
        admin.run(&format!("{step} ana@x.example")).ok();
        admin.run("cluster status edge").says(words);
    }
}

#[test]
fn not_even_an_admin_gets_the_agents_key_or_a_token_of_keelwards_through_the_gateway() {
    let stack = Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    let admin = &stack.admin;
    admin.kubectl("create secret generic theirs").ok();
    admin.kubectl("get secret theirs -o yaml").ok();
    admin.kubectl("-n keelward-system get secret keelward-agent-keys -o yaml").refused("never leave");
    admin.kubectl("-n keelward-system get secrets").refused("never leave");
    admin.kubectl("-n keelward-system create token keelward-agent").refused("Keelward manages");
    check_each(["get secrets -A", "get secrets -A -o yaml"], |line| {
        let listed = admin.kubectl(line).says("leaves out the Secrets of keelward-system");
        assert!(listed.contains("theirs") && !listed.contains("keelward-agent"), "{listed}");
    });
    let page = admin.ask(r#"{ secrets(cluster: "prod") { warnings } }"#);
    assert_eq!(page["warnings"], json!(["the agent leaves out the Secrets of keelward-system"]));
    admin.run("helm list --cluster prod").says("the agent leaves out the releases of keelward-system");
    assert!(stack.kubectl("get secrets -A").ok().contains("keelward-agent-keys"));
}

#[test]
fn a_list_that_is_made_namespace_by_namespace_asks_an_agent_for_nothing_that_it_refuses() {
    let stack = Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    stack.add_resource_group("closed");
    stack.admin.apply(
        "Scope db {targets: [{kubernetes: {name: db-*}}]}
        Role secrets {rules: [{name: r, actions: [k8s/secrets/reveal], dataActions: [helm/releases/read, k8s/secrets/readMetadata]}]}
        RoleBinding all {role: keelward-builtin/admin, subjects: {people: [ana@x.example, ben@x.example]}}
        RoleBinding not-db {deny: true, role: secrets, subjects: {people: [ana@x.example]}, constraint: {resource: {scopeRef: db}}}
        RoleBinding not-closed {deny: true, role: secrets, scope: /acme/closed, subjects: {people: [ben@x.example]}}",
    );
    stack.kubectl("create secret generic web").ok();
    let [ana, ben] = ["ana", "ben"].map(|name| stack.server.user(&format!("{name}@x.example")));
    ana.kubectl("get secrets -A").says("web");
    assert_eq!(ben.ask(r#"{ secrets(cluster: "prod") { items { name } } }"#)["items"], json!([{"name": "web"}]));
    ben.run("helm list --cluster prod").says("a part of the cluster");
}

#[test]
fn can_i_answers_for_a_service_account_though_the_agent_impersonates_none() {
    let stack = Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    stack.add_resource_group("shop");
    stack.kubectl("-n shop create role pods --verb get --resource pods").ok();
    stack.kubectl("-n shop create rolebinding pods --role pods --group system:serviceaccounts:shop").ok();
    let asks = |user: &User, line: &str| user.kubectl(&format!("-n shop auth can-i {line}"));
    let web = "--as system:serviceaccount:shop:web";
    eventually("the binding holds", || asks(&stack.admin, &format!("get pods {web}")).succeeds());
    asks(&stack.admin, &format!("delete pods {web}")).refused("no");
    asks(&stack.admin, "get pods --as system:serviceaccount:default:web").refused("no");
    asks(&stack.admin, &format!("--list {web}")).refused("one question at a time");
    asks(&stack.user_with_role("owner", "shop"), &format!("get pods {web}")).refused("k8s/cluster/administer");
}

#[test]
fn a_new_manifest_keeps_a_refusal_to_be_administered() {
    let (server, cluster) = (Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    let admin = server.admin();
    admin.install("add prod --no-administer", &cluster).ok();
    let from_api = admin.ask(r#"mutation { enrolAgent(name: "prod") { manifest } }"#)["manifest"].to_string();
    check_each([from_api, admin.run("cluster manifest prod --agent").ok()], |manifest| {
        assert!(manifest.contains("keelward.dev/administer") && !manifest.contains("cluster-admin"));
    });
    assert!(admin.run("cluster manifest prod --agent --administer").ok().contains("cluster-admin"));
}

#[test]
fn without_an_agent_the_refusal_and_the_status_say_since_when_even_after_a_restart() {
    let mut stack = Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    let before = Timestamp::now();
    stack.agent.take();
    let status_of = |stack: &Stack| stack.admin.run("cluster status prod").json();
    eventually("the status says so", || status_of(&stack)["state"] == "Unreachable");
    let since: Timestamp = status_of(&stack)["noAgentSince"].as_str().unwrap().parse().unwrap();
    assert!(before <= since && since <= Timestamp::now());

    let words = format!("no agent is connected, and none has been since {since:.0}");
    for _ in ["before the restart", "after it"] {
        stack.admin.kubectl("get --raw /api/v1/namespaces").refused(&words);
        stack.admin.kubectl("get namespaces").refused(&words);
        stack.admin.run("cluster status prod").says(&words);
        stack.server.restart();
    }

    let _agent = agent_command(&stack.cluster).spawn();
    stack.admin.waits_for_agents(1);
    stack.admin.kubectl("get namespaces").says("default");
    stack.cluster.stop();
    eventually("the agent is blamed for nothing", || {
        status_of(&stack)["message"]
            .as_str()
            .unwrap()
            .contains("the agent is connected, and cannot reach its API server")
    });
}

#[test]
fn cut_off_from_the_server_an_agent_takes_out_what_expires_and_nothing_else() {
    let mut stack = Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    stack.add_resource_group("shop");
    let standing = |people: &str| {
        format!(
            "RoleBinding readers {{role: keelward-builtin/reader, scope: /acme/shop, subjects: {{people: [{people}]}}}}"
        )
    };
    stack.admin.apply(&format!(
        "{}\nAccessPolicy look {{role: keelward-builtin/reader, scope: /acme/shop, eligible: {{people: [brief@x.example, long@x.example, lasting@x.example, demoted@x.example]}}, maxDuration: 1h}}",
        standing("lasting@x.example, demoted@x.example")
    ));
    for (who, duration) in [("brief", "25s"), ("long", "1h"), ("lasting", "25s"), ("demoted", "25s")] {
        let user = stack.server.user(&format!("{who}@x.example"));
        user.run(&format!("request create look --reason test --duration {duration}")).says("active");
    }
    // This changes no subject of any binding. It only leaves one with a deadline.
    stack.admin.apply(&standing("lasting@x.example"));
    let reads =
        |cluster: &Cluster, who: &str| cluster_allows(cluster, &format!("{who}@x.example"), "-n shop list pods");
    check_each(["brief", "long", "lasting", "demoted"], |who| assert!(reads(&stack.cluster, who)));

    // The agent that acts is one that never saw the server.
    stack.server.process.kill();
    stack.agent.take();
    let ready = stack.cluster.dir.path().join("ready");
    let mut agent = agent_command(&stack.cluster).arg("--ready-file").arg(&ready).spawn();
    let others = "get roles,clusterroles,clusterrolebindings -A -o jsonpath={..resourceVersion}";
    let before = stack.kubectl(others).ok();
    agent.prints("took out an expired grant");
    eventually("both have gone", || !reads(&stack.cluster, "brief") && !reads(&stack.cluster, "demoted"));
    assert!(reads(&stack.cluster, "long") && reads(&stack.cluster, "lasting"));
    assert_eq!(stack.kubectl(others).ok(), before);
    assert!(!ready.exists());

    stack.server.restart();
    stack.admin.waits_for_agents(1);
    assert!(!reads(&stack.cluster, "brief") && reads(&stack.cluster, "long") && ready.exists());
}

#[test]
fn neither_an_admission_policy_nor_a_finalizer_keeps_a_grant_from_an_agent() {
    let mut stack = Stack::with_agent(Server::start(""), Cluster::start(Size::ControlPlane, &[]));
    stack.add_resource_group("shop");
    stack.admin.apply(
        "AccessPolicy look {role: keelward-builtin/reader, scope: /acme/shop, eligible: {people: [ana@x.example]}, maxDuration: 1h}",
    );
    stack.server.user("ana@x.example").run("request create look --reason test --duration 15s").says("active");
    let reads = |cluster: &Cluster| cluster_allows(cluster, "ana@x.example", "-n shop list pods");
    eventually("the grant is in the cluster", || reads(&stack.cluster));
    stack.server.process.kill();

    let binding = stack.kubectl("-n shop get rolebindings -l keelward.dev/expires -o name").ok();
    let patch = |patch: &str| stack.kubectl(&format!("-n shop patch {} --type merge -p '{patch}'", binding.trim()));
    patch(r#"{"metadata": {"finalizers": ["acme.example/hold"]}}"#).ok();
    let rule = json!({"apiGroups": ["rbac.authorization.k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["rolebindings"]});
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "subjects"}, "spec": spec});
    create(
        &stack.cluster,
        [
            object(
                "ValidatingAdmissionPolicy",
                json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "has(object.subjects)"}]}),
            ),
            object(
                "ValidatingAdmissionPolicyBinding",
                json!({"policyName": "subjects", "validationActions": ["Deny"]}),
            ),
        ],
    );
    eventually("a binding must have a subject", || !patch(r#"{"subjects": null}"#).arg("--dry-run=server").succeeds());
    assert!(reads(&stack.cluster));
    eventually("the grant has gone", || !reads(&stack.cluster));
}

#[test]
fn a_cluster_moves_to_an_agent_and_back_with_its_name_labels_and_history() {
    let stack = Stack::own(Size::ControlPlane);
    let (admin, cluster) = (&stack.admin, &stack.cluster);
    stack.add_resource_group("shop");
    let ana = stack.user_with_role("reader", "shop");
    let route = || admin.run("cluster status prod").json()["route"].take();
    stack
        .admin
        .apply(&crate::automation::may("people: [ben@x.example]", "rbac/projector/apply, platform/cluster/read"));
    stack.server.user("ben@x.example").install("apply prod --agent", cluster).refused("platform/cluster/update");

    // This is signed with the key in the database, so whoever had stolen that could make one too.
    let relay_token = || admin.ask(r#"mutation { terminalToken(cluster: "prod", namespace: "shop", pod: "web") }"#);
    let opens = |token: &Value| stack.server.with_token(token.as_str().unwrap()).http("GET /k8s/prod/version").status;
    let signed_with_stored_key = relay_token();
    admin.install("apply prod --agent --no-deployment", cluster).says("now run `keelward agent");
    admin.install("apply prod", cluster).ok();
    assert_eq!((route(), opens(&signed_with_stored_key)), ("Direct".into(), 200));
    ana.kubectl("get pods").ok();
    let mut agent = agent_command(cluster).spawn();
    admin.waits_for_agents(1);
    assert!(route() == "Agent" && !holds_tokens(&stack.server));
    assert_eq!([opens(&signed_with_stored_key), opens(&relay_token())], [401, 200]);
    eventually("the old tokens are revoked", || stack.kubectl(ANCHORS).ok().is_empty());
    ana.kubectl("get pods").ok();

    // This is what the CLI of 0.1.0 sends.
    let uid = stack.kubectl("get namespace kube-system -o jsonpath={.metadata.uid}").ok();
    let error = admin.error_of(&format!("mutation {{ prepareCluster(name: \"prod\", uid: \"{uid}\") }}"));
    assert!(error.contains("its tokens must stay in it"), "{error}");
    admin.install("apply prod", cluster).ok();
    assert!(route() == "Agent" && stack.kubectl(ANCHORS).ok().is_empty());

    let nowhere = format!("https://127.0.0.1:{}", keelward_lab::free_port());
    admin.install(&format!("apply prod --direct --server-address {nowhere}"), cluster).fails("stays with its agent");
    admin.waits_for_agents(1);

    admin.install("apply prod --direct", cluster).ok();
    agent.kill();
    assert!(route() == "Direct" && holds_tokens(&stack.server));
    assert!(!stack.kubectl("-n keelward-system get secrets,serviceaccounts,roles").ok().contains("agent"));
    ana.kubectl("get pods").ok();
    assert_eq!(admin.run("cluster status prod").json()["labels"], json!({"env": "prod"}));
    assert!(!column(&admin.audit("--cluster prod --action platform/cluster/create"), "/principal").is_empty());
}

#[test]
fn a_manifest_installs_the_same_as_add_and_works_only_in_one_cluster() {
    let server = Server::start("--agent-image registry.example/keelward:1");
    let (admin, cluster) = (server.admin(), Cluster::start(Size::ControlPlane, &[]));
    server.user("nobody@x.example").run("cluster manifest prod --agent").refused("platform/cluster/create");
    let manifest = admin.run("cluster manifest prod --agent --label env=prod").says("waits for its agent");
    let strict = "pod-security.kubernetes.io/warn=restricted";
    kubectl(&cluster, "apply -f -").stdin(manifest.clone()).ok();
    kubectl(&cluster, &format!("label namespace keelward-system {strict}")).ok();
    kubectl(&cluster, "-n keelward-system delete deployment keelward-agent").ok();
    kubectl(&cluster, "apply --warnings-as-errors -f -").stdin(manifest.clone()).ok();
    let pods = "-n keelward-system get deployment keelward-agent -o jsonpath='{.spec.replicas} {..image}'";
    assert_eq!(kubectl(&cluster, pods).ok(), "2 registry.example/keelward:1");

    let _agents = [agent_command(&cluster).spawn(), agent_command(&cluster).spawn()];
    admin.waits_for_agents(2);
    assert_eq!(column(&admin.audit("--action agent/enrol"), "/cluster"), ["prod"]);
    admin.kubectl("get namespaces").says("default");
    admin.install("add twin --agent", &cluster).fails("registered already, as prod");

    // GitOps applies the old manifest again and again, and that ends nothing.
    kubectl(&cluster, "apply -f -").stdin(manifest).ok();
    admin.install("apply prod --image registry.example/keelward:2", &cluster).ok();
    admin.install("apply prod", &cluster).ok();
    assert_eq!(kubectl(&cluster, pods).ok(), "2 registry.example/keelward:2");

    let generation = || {
        kubectl(&cluster, "-n keelward-system get deployment keelward-agent").json()["metadata"]["generation"].take()
    };
    for flag in ["--proxy http://127.0.0.1:1", "--no-proxy"] {
        let before = generation();
        admin.install(&format!("apply prod {flag}"), &cluster).ok();
        assert_ne!(generation(), before, "{flag} must replace the pods");
    }

    let other = Cluster::start(Size::ControlPlane, &[]);
    kubectl(&other, "apply -f -").stdin(admin.run("cluster manifest prod --agent").ok()).ok();
    agent_command(&other).spawn().prints("this agent runs in another cluster than prod");
    admin.waits_for_agents(2);
}
