//! Access reviews, and the Role of those who do them.

use jiff::Timestamp;
use keelward_lab::Postgres;
use keelward_store::vault::Keyring;

use crate::kit::*;

const POLICY: &str = "ResourceGroup pay {boundary: acme, namespaces: [pay, 'pay-*']}
    Team pay {members: [ana@x.example]}
    Role look {rules: [{name: maps, actions: [k8s/configmaps/read]}, {name: pods, actions: [k8s/pods/read]}]}
    Role pods {rules: [{name: pods, actions: [k8s/pods/read]}]}
    RoleBinding pay {role: look, scope: /acme/pay, subjects: {teams: [pay]}}
    RoleBinding no-pods {deny: true, role: pods, subjects: {people: [ana@x.example]}}
    RoleBinding vendors {role: pods, scope: /acme, subjects: {teams: [vendors]}}
    AccessPolicy asked {role: pods, scope: /acme, eligible: {people: [ben@x.example]}, approvers: {teams: [pay]}, maxDuration: 1h}
    AccessPolicy taken {role: pods, scope: /acme, eligible: {people: [ben@x.example]}, maxDuration: 1h}
    IdentityProvider corp {issuer: 'https://corp.example', signIn: {clientId: k, emailDomains: [y.example]}, teams: [{team: vendors, value: Vendors}]}
    RoleBinding auditor {role: keelward-builtin/auditor, subjects: {people: [aud@x.example]}}";

#[test]
fn a_review_has_each_right_with_its_place_and_last_use_now_and_in_the_past() {
    let (postgres, key) = (Postgres::start(), Keyring::generate_key());
    let on_postgres = [("KEELWARD_DATABASE_URL", postgres.url()), ("KEELWARD_ENCRYPTION_KEY", &key)];
    check_each([&[][..], &on_postgres], |variables| {
        let server = Server::start_in(tempfile::tempdir().unwrap().into(), "", variables);
        let mut stack = Stack::new(server, Cluster::start(Size::ControlPlane, &[]));
        create(&stack.cluster, [namespace("pay", json!({}))]);
        stack.admin.apply(POLICY);
        let [ana, ben, auditor] = ["ana", "ben", "aud"].map(|name| stack.server.user(&format!("{name}@x.example")));
        let last_use = |at: &str| auditor.run(&format!("review {at}")).json()["rows"][0]["lastUsedAt"].take();
        let before_use = Timestamp::now();
        ana.kubectl("-n pay get configmaps").ok();
        let (first_use, then) = (last_use(""), Timestamp::now());
        ana.kubectl("-n pay get configmaps").ok();
        let request =
            ben.run("request create taken --reason test --namespace pay").json()["id"].as_str().unwrap().to_owned();
        stack.admin.run("lock ana@x.example").ok();

        let csv = auditor.run("review -o csv").ok();
        let without_times = |line: &str| line.rsplitn(3, ',').last().unwrap().replace('"', "").replace(&request, "ID");
        let rows: Vec<String> =
            csv.lines().filter(|line| !line.contains("keelward-builtin")).map(without_times).collect();
        let expected = [
            "principal,status,effect,role,rule,actions,scope,clusters,namespaces,through,teamSource,binding,limitedBy",
            "ana@x.example,locked,allow,default/look,maps,k8s/configmaps/read,/acme/pay,prod,pay, pay-*,team:pay,Team pay,default/pay,",
            "ana@x.example,locked,allow,default/look,pods,k8s/pods/read,/acme/pay,prod,pay, pay-*,team:pay,Team pay,default/pay,default/no-pods",
            "ana@x.example,locked,deny,default/pods,pods,k8s/pods/read,/,prod,all,ana@x.example,,default/no-pods,",
            "ana@x.example,locked,approve,default/pods,pods,k8s/pods/read,/acme,prod,pay, pay-*,team:pay,Team pay,default/asked,",
            "ben@x.example,active,allow,default/pods,pods,k8s/pods/read,/acme, namespace pay,prod,pay, pay-*; and of those, pay,request ID,,default/taken,",
            "ben@x.example,active,self-approve,default/pods,pods,k8s/pods/read,/acme,prod,pay, pay-*,ben@x.example,,default/taken,",
            "ben@x.example,active,request,default/pods,pods,k8s/pods/read,/acme,prod,pay, pay-*,ben@x.example,,default/asked,",
            "team:vendors,anyone,allow,default/pods,pods,k8s/pods/read,/acme,prod,pay, pay-*,team:vendors,corp: groups has Vendors,default/vendors,",
        ];
        assert_eq!(rows, expected);
        assert!(csv.lines().nth(4).unwrap().ends_with("\"not counted\""), "{csv}");
        assert!(csv.lines().nth(2).unwrap().contains("none on record since"), "{csv}");

        let latest_use = last_use("");
        assert!(first_use.is_string() && latest_use != first_use);
        assert_eq!(
            [last_use(&format!("--at {then}")), last_use(&format!("--at {before_use}"))],
            [first_use, Value::Null]
        );
        assert_eq!(auditor.run(&format!("review --at {then}")).json()["rows"][0]["status"], "active");
        auditor.run("review --at 2999-01-01").fails("the present or the past");
        auditor.run("review --at 2020-01-01 -o csv").fails("had no policy");
        ben.run("review").refused("platform/access/review");

        stack.server.flags = "--audit-retention 1s".into();
        eventually("retention has removed her reads", || {
            stack.server.restart();
            auditor.audit("--action k8s/configmaps/read") == json!([])
        });
        assert_eq!(last_use(""), latest_use);
    });
}

#[test]
fn an_auditor_reads_all_of_the_evidence_and_changes_nothing() {
    let server = Server::start("");
    server.admin().apply("RoleBinding auditor {role: keelward-builtin/auditor, subjects: {people: [aud@x.example]}}");
    let auditor = server.user("aud@x.example");
    let reads = [
        "audit list",
        "audit verify",
        "recordings list",
        "recordings search x",
        "recordings verify",
        "review",
        "people",
        "locks",
        "streams",
        "history",
        "request list",
        "get rolebindings",
        "get recordingpolicies",
        "cluster list",
        "who-can platform/audit/read",
    ];
    check_each(reads, |line| _ = auditor.run(line).ok());

    let actions = column(&auditor.run("access").json()["allows"][0]["actions"], "");
    assert!(
        actions.len() > 20
            && actions.iter().all(|action| action.ends_with("/read") || action == "platform/access/review")
    );
    assert!(actions.iter().all(|action| action.starts_with("platform/") || action.starts_with("rbac/")), "{actions:?}");
    check_each(
        [
            "lock ben@x.example",
            "forget aud@x.example",
            "delete rolebinding auditor",
            "token create --for ben@x.example",
        ],
        |line| {
            auditor.run(line).refused("no binding");
        },
    );
}
