//! `scan` and `import`, against a real API server's own answers.

use keelward_lab::world::Dice;

use crate::kit::*;

const USERS: [&str; 6] = ["a@x.example", "b@x.example", "c@x.example", "d@x.example", "e@x.example", "f@x.example"];
const PLACES: [Option<&str>; 4] = [Some("one"), Some("two"), Some("kube-system"), None];

fn rbac(kind: &str, namespace: Option<&str>, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["metadata"]) =
        ("rbac.authorization.k8s.io/v1".into(), json!({"name": name, "namespace": namespace}));
    fields["kind"] = format!("{}{kind}", if namespace.is_none() { "Cluster" } else { "" }).into();
    fields
}

fn generated(seed: u64) -> Vec<Value> {
    let (mut dice, mut objects) = (Dice::new(seed), Vec::new());
    for number in 0..14 {
        let (name, namespace) = (format!("generated-{number}"), dice.pick(&PLACES));
        let mut rule = || {
            let resources = dice.pick(&[
                &["secrets"][..],
                &["pods/exec", "pods/attach"],
                &["*"],
                &["*/exec"],
                &["pods", "pods/status"],
                &["configmaps", "nodes"],
            ]);
            let verbs =
                dice.pick(&[&["get"][..], &["list"], &["get", "list", "watch"], &["create"], &["*"], &["delete"]]);
            json!({"apiGroups": [dice.pick(&["", "", "*", "apps"])], "resources": resources, "verbs": verbs, "resourceNames": dice.chance(20).then_some(["db"])})
        };
        let (rules, home) = (json!([rule(), rule()]), namespace.filter(|_| dice.chance(50)));
        let role = rbac("Role", home, &name, json!({"rules": rules}));
        let mut reference = if dice.chance(15) {
            json!({"kind": "ClusterRole", "name": dice.pick(&["view", "edit"])})
        } else {
            json!({"kind": role["kind"], "name": name})
        };
        reference["apiGroup"] = "rbac.authorization.k8s.io".into();
        objects.extend([
            rbac(
                "RoleBinding",
                namespace,
                &name,
                json!({"roleRef": reference, "subjects": [{"kind": "User", "name": dice.pick(&USERS)}]}),
            ),
            role,
        ]);
    }
    objects
}

/// A user, namespace, verb, group, resource and name.
type Question<'a> = (&'a str, Option<&'a str>, &'a str, &'a str, &'a str, Option<&'a str>);

fn allow_reviews(cluster: &Cluster) {
    kubectl(cluster, "-n kube-system create serviceaccount asker").ok();
    let binding =
        "create clusterrolebinding asker --clusterrole system:auth-delegator --serviceaccount kube-system:asker";
    kubectl(cluster, binding).ok();
}

/// The API server's answer to each.
fn reviews(cluster: &Cluster, questions: &[Question]) -> Vec<bool> {
    let token = kubectl(cluster, "-n kube-system create token asker").ok();
    let (client, server) = (
        User::http_client(&cluster.dir.path().join("ca.crt")),
        kubectl(cluster, "config view -o jsonpath={.clusters[0].cluster.server}").ok(),
    );
    let answers = questions.iter().map(|(user, namespace, verb, group, resource, name)| {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({"namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource, "name": name});
        let request = client.post(format!("{server}/apis/authorization.k8s.io/v1/subjectaccessreviews")).bearer_auth(&token);
        Reply::to(request.json(&json!({"spec": {"user": user, "resourceAttributes": attributes}}))).json()["status"]["allowed"].as_bool().unwrap()
    });
    answers.collect()
}

#[test]
fn scan_agrees_with_the_api_server_and_an_import_never_allows_more() {
    let (cluster, files) = (Cluster::start(Size::Controllers, &[]), tempfile::tempdir().unwrap());
    create(&cluster, ["one", "two"].map(|name| namespace(name, json!({}))));
    allow_reviews(&cluster);
    let from = |command: &str| Run::keelward(&format!("{command} --kubeconfig {}", cluster.kubeconfig()));
    let (stock, mut held, mut carried) =
        (keelward_policy::Policy::compile(Default::default(), Default::default()), 0, 0);
    for seed in 0..3 {
        let objects = generated(seed);
        create(&cluster, objects.clone());
        std::thread::sleep(std::time::Duration::from_millis(500));

        let findings = from("scan --all").json()["findings"].take();
        let export = kubectl(&cluster, "get roles,rolebindings,clusterroles,clusterrolebindings -A -o yaml").ok();
        assert_eq!(Run::keelward("scan --all -f -").stdin(export.replace('\n', "\r\n")).json()["findings"], findings);
        let powers = [
            ("readSecrets", &["get", "list", "watch"][..], &["secrets"][..]),
            ("shell", &["get", "create"], &["pods/exec", "pods/attach"]),
        ];
        let cases = itertools::iproduct!(USERS, PLACES, powers, ["db", "other"]);
        check_each(cases, |(user, namespace, (power, verbs, resources), name)| {
            let ways = Vec::from_iter(
                itertools::iproduct!(verbs, resources)
                    .map(|(verb, resource)| (user, namespace, *verb, "", *resource, Some(name))),
            );
            let reported = findings.as_array().unwrap().iter().any(|found| {
                (found["subject"] == format!("User {user}") && found["power"] == power && found["direct"] == true)
                    && (found["namespace"].is_null() || found["namespace"] == json!(namespace))
                    && (found["names"] == json!([]) || found["names"] == json!([name]))
            });
            assert_eq!(
                reported,
                reviews(&cluster, &ways).contains(&true),
                "seed {seed}: {user} {power} {name} in {namespace:?}"
            );
            held += usize::from(reported);
        });

        let draft = files.path().join("draft.yaml");
        std::fs::write(&draft, from("import rbac --cluster prod").says("note: ")).unwrap();
        let actions = stock.catalogue().iter().map(|(_, action)| action).filter(|action| {
            ["pods/", "secrets/", "configmaps/", "nodes/", "deployments/"].iter().any(|of| action.name.contains(of))
        });
        let asked = Vec::from_iter(itertools::iproduct!(
            USERS,
            PLACES,
            actions.filter(|action| !action.carries.is_empty()).collect::<Vec<_>>(),
            [None, Some("db")]
        ));
        let lines = asked.iter().map(|(user, namespace, action, name)| json!({"as": user, "action": action.name, "resource": {"type": "kubernetes", "cluster": "prod", "namespace": namespace, "name": name}}));
        let answers = Run::keelward("check --batch -f").arg(&draft).stdin(itertools::join(lines, "\n")).ok();
        let allowed =
            asked.iter().zip(answers.lines()).filter(|(_, answer)| answer.contains("\"allowed\":true")).flat_map(
                |((user, namespace, action, name), _)| {
                    action.carries.iter().map(|cell| {
                        (
                            *user,
                            namespace.filter(|_| action.class.is_namespaced()),
                            &*cell.verb,
                            &*cell.group,
                            &*cell.resource,
                            *name,
                        )
                    })
                },
            );
        // The one stated exception has a test of its own.
        let allowed = Vec::from_iter(allowed.filter(|(.., resource, _)| *resource != "pods/ephemeralcontainers"));
        assert_eq!(
            allowed.iter().zip(reviews(&cluster, &allowed)).find(|(_, also_there)| !also_there),
            None,
            "seed {seed}"
        );
        carried += allowed.len();
        kubectl(&cluster, "delete -f -")
            .stdin(json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
            .ok();
    }
    assert!(held > 30 && carried > 300, "{held} powers, {carried} rights");
}

const MANIFESTS: &str = "
kind: ClusterRole
metadata: {name: everything}
rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]
---
kind: ClusterRole
metadata: {name: read-all}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: read}}]}
---
kind: ClusterRole
metadata: {name: get-anything, labels: {part: read}}
rules: [{apiGroups: [''], resources: ['*'], verbs: [get]}]
---
kind: Role
metadata: {name: deployer, namespace: ci}
rules: [{apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, patch]}]
---
kind: ClusterRoleBinding
metadata: {name: runner}
roleRef: {kind: ClusterRole, name: everything}
subjects: [{kind: ServiceAccount, namespace: ci, name: runner}, {kind: Group, name: 'system:masters'}]
---
kind: RoleBinding
metadata: {name: deployers, namespace: ci}
roleRef: {kind: Role, name: deployer}
subjects: [{kind: User, name: ana@x.example}, {kind: Group, name: admins}]
---
kind: RoleBinding
metadata: {name: auditors, namespace: pay}
roleRef: {kind: ClusterRole, name: read-all}
subjects: [{kind: User, name: auditor}]
";

/// A ClusterRole with these rules, bound to one subject.
fn holding(subject: Value, rules: Value) -> [Value; 2] {
    let (name, version) = (subject["name"].clone(), "rbac.authorization.k8s.io/v1");
    [
        json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}),
        json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": {"name": name}, "subjects": [subject], "roleRef": {"kind": "ClusterRole", "name": name}}),
    ]
}

/// A rule for one verb on one resource of any group. With no names, it covers every object.
fn rule(verb: &str, resource: &str, names: &[&str]) -> Value {
    json!({"apiGroups": ["*"], "verbs": [verb], "resources": [resource], "resourceNames": names})
}

/// An export in which Ana has these rules, and the ServiceAccount `ci/root` may do everything.
fn export_with(rules: Value) -> String {
    let account = json!({"kind": "ServiceAccount", "namespace": "ci", "name": "root"});
    let root = holding(account, json!([rule("*", "*", &[])]));
    let ana = holding(json!({"kind": "User", "name": "ana@x.example"}), rules);
    let items = [root, ana].concat();
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[test]
fn a_rule_with_resource_names_counts_where_the_name_is_no_limit() {
    let as_ops = rule("impersonate", "users", &["ops"]);
    let cases = [
        (json!([as_ops]), false),
        (json!([as_ops, rule("impersonate", "groups", &["dev"])]), false),
        (json!([as_ops, rule("impersonate", "groups", &[])]), true),
        (json!([rule("get", "deployments", &["web"])]), false),
        (json!([rule("patch", "deployments", &["web"])]), true),
        (json!([rule("create", "serviceaccounts/token", &["default"])]), false),
        (json!([rule("create", "serviceaccounts/token", &["root"])]), true),
    ];
    check_each(cases, |(rules, is_admin)| {
        let findings = Run::keelward("scan -f -").stdin(export_with(rules.clone())).json()["findings"].take();
        let mut hers = findings.as_array().unwrap().iter().filter(|finding| finding["subject"] == "User ana@x.example");
        assert_eq!(hers.any(|finding| finding["power"] == "clusterAdmin"), is_admin, "{rules}");
    });
}

#[test]
fn an_import_carries_a_proxy_rule_with_resource_names_only_when_it_rounds_up() {
    let draft = |flags: &str| {
        Run::keelward(&format!("import rbac -f - --cluster prod {flags}"))
            .stdin(export_with(json!([rule("*", "services/proxy", &["web"])])))
            .finish()
            .stdout
    };
    assert_eq!(["", "--round-up"].map(|flags| draft(flags).contains("k8s/services/proxy")), [false, true]);
}

#[test]
fn scan_shows_the_chain_of_indirect_routes_and_import_says_what_it_leaves_out() {
    let run = |line: &str| Run::keelward(line).stdin(MANIFESTS).finish();
    let transcript = ["scan -f -", "import rbac -f - --cluster prod"]
        .map(run)
        .map(|finished| finished.stdout + &finished.stderr)
        .join("\n");
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, { insta::assert_snapshot!(transcript) });
}

#[test]
fn an_import_gives_an_action_that_is_held_in_part_only_when_it_rounds_up() {
    let reads = |flags: &str| {
        let draft = Run::keelward(&format!("import rbac -f - --cluster prod {flags}")).stdin(MANIFESTS).finish().stdout;
        Run::keelward("check k8s/deployments/read --as ana@x.example --cluster prod -n ci -f -")
            .stdin(draft)
            .finish()
            .code
    };
    assert_eq!([reads(""), reads("--round-up")], [1, 0]);
}

#[test]
fn an_rbac_object_of_no_known_kind_is_an_error_and_not_passed_over() {
    let everything = json!([{"apiGroups": ["*"], "verbs": ["*"], "resources": ["*"]}]);
    let scan = |kind: Value| {
        let mut objects = holding(json!({"kind": "User", "name": "ana"}), everything.clone());
        objects[1]["kind"] = kind;
        Run::keelward("scan -f -").stdin(json!(objects).to_string())
    };
    scan(json!("clusterrolebinding")).says("User ana");
    check_each([json!("ClusterRoleBindng"), Value::Null], |kind| {
        scan(kind).fails("which RBAC lacks");
    });
}

#[test]
fn the_stock_roles_are_those_of_a_new_cluster() {
    let cluster = Cluster::start(Size::ControlPlane, &[]);
    let served = kubectl(&cluster, "get clusterroles,roles -A").json()["items"].take();
    let lines = served.as_array().unwrap().iter().map(|role| {
        let mut labels = role["metadata"]["labels"].as_object().unwrap().clone();
        labels.retain(|label, _| label.contains("aggregate-to"));
        let metadata =
            json!({"name": role["metadata"]["name"], "namespace": role["metadata"]["namespace"], "labels": labels});
        json!({"metadata": metadata, "aggregationRule": role["aggregationRule"], "rules": role["rules"]}).to_string()
    });
    let (fresh, kept) = (format!("[\n{}\n]\n", itertools::join(lines, ",\n")), "crates/adoption/src/stock_roles.json");
    if std::fs::read_to_string(repository().join(kept)).unwrap() != fresh {
        let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/stock_roles.json");
        std::fs::write(path, fresh).unwrap();
        panic!("they have changed; check the version in stock.rs, and run: cp {path} {kept}");
    }
}

fn bound_to(role: &str, namespace: Option<&str>, user: &str) -> Value {
    let reference = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
    rbac("RoleBinding", namespace, role, json!({"roleRef": reference, "subjects": [{"kind": "User", "name": user}]}))
}

/// Bindings to stock roles and to a missing one, after two objects of other kinds. One of those is nested this deep.
fn mixed_manifest(levels: usize) -> String {
    let nested = format!("{}1{}", "{a: ".repeat(levels), "}".repeat(levels));
    let bindings = [
        bound_to("cluster-admin", None, "root"),
        bound_to("edit", Some("pay"), "editor"),
        bound_to("view", Some("pay"), "viewer"),
        bound_to("elsewhere", None, "unknown"),
    ];
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec: {nested}\n---
{{apiVersion: v1, kind: ConfigMap, data: {{8080: a, twice: b, twice: c}}}}\n---\n{}",
        itertools::join(bindings, "\n---\n")
    )
}

fn scan_text(text: String) -> Run {
    Run::keelward("scan -f -").stdin(text)
}

#[test]
fn scan_of_a_manifest_knows_the_stock_roles_and_passes_over_other_kinds() {
    let report = scan_text(mixed_manifest(120)).says("as Kubernetes 1.34 ships them: cluster-admin, edit, view");
    assert!(report.starts_with("As good as cluster-admin: 1\n  User root"), "{report}");
    assert!(report.contains("User editor") && !report.contains("User viewer"), "{report}");
    assert!(report.contains("Not judged, because the role is missing: 1\n  ClusterRoleBinding elsewhere"), "{report}");
}

#[test]
fn scan_refuses_a_manifest_that_is_nested_too_deeply() {
    scan_text(mixed_manifest(120)).ok();
    scan_text(mixed_manifest(130)).fails("nested past the limit of 128 levels");
}

#[test]
fn scan_aggregates_a_role_of_the_manifest_into_a_stock_role() {
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]);
    let mut part = rbac("Role", None, "more", json!({"rules": rules}));
    part["metadata"]["labels"] = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    scan_text(format!("{}\n---\n{part}", mixed_manifest(1))).says("User viewer");
}

#[test]
fn viewers_and_editors_keep_what_they_had_but_for_what_the_docs_list() {
    let cluster = Cluster::start(Size::Controllers, &[]);
    let bindings = [bound_to("view", Some("default"), USERS[0]), bound_to("edit", Some("default"), USERS[1])];
    create(&cluster, bindings.clone());
    allow_reviews(&cluster);
    let stock = keelward_policy::Policy::compile(Default::default(), Default::default());
    let namespaced = stock.catalogue().iter().map(|(_, action)| action).filter(|action| action.class.is_namespaced());
    let cells = Vec::from_iter(namespaced.flat_map(|action| action.carries.iter().map(move |cell| (action, cell))));
    let files = tempfile::tempdir().unwrap();
    // The resources on which the draft and the cluster differ: first those lost, then those gained.
    let differences = |user: &str, flags: &str| {
        let draft = files.path().join("draft.yaml");
        let import = Run::keelward(&format!("import rbac -f - --cluster prod {flags}"));
        std::fs::write(&draft, import.stdin(json!(bindings).to_string()).ok()).unwrap();
        let place = json!({"type": "kubernetes", "cluster": "prod", "namespace": "default"});
        let lines = cells.iter().map(|(action, _)| json!({"as": user, "action": action.name, "resource": place}));
        let after = Run::keelward("check --batch -f").arg(&draft).stdin(itertools::join(lines, "\n")).ok();
        let asked =
            cells.iter().map(|(_, cell)| (user, Some("default"), &*cell.verb, &*cell.group, &*cell.resource, None));
        let mut changed = [std::collections::BTreeSet::new(), Default::default()];
        for ((_, cell), before, after) in
            itertools::izip!(&cells, reviews(&cluster, &Vec::from_iter(asked)), after.lines())
        {
            if before != after.contains("\"allowed\":true") {
                changed[usize::from(!before)].insert(format!("{}/{}", cell.group, cell.resource));
            }
        }
        changed.map(|resources| itertools::join(resources, " "))
    };
    eventually("the roles are aggregated", || {
        reviews(&cluster, &[(USERS[1], Some("default"), "get", "", "pods", None)])[0]
    });
    let scales = "/replicationcontrollers/scale apps/deployments/scale apps/replicasets/scale apps/statefulsets/scale";
    let viewer = (USERS[0], [scales, "events.k8s.io/events"]);
    let editor = (USERS[1], ["", "/pods/ephemeralcontainers events.k8s.io/events"]);
    check_each(itertools::iproduct!(["", "--round-up"], [viewer, editor]), |(flags, (user, expected))| {
        assert_eq!(differences(user, flags), expected, "{flags}");
    });
}

/// The subjects that a scan of these objects finds to be as good as cluster-admin.
fn admins(objects: Value) -> Vec<String> {
    let findings = Run::keelward("scan -f -").stdin(objects.to_string()).json()["findings"].take();
    let admins = findings.as_array().unwrap().iter().filter(|finding| finding["power"] == "clusterAdmin");
    column(&admins.cloned().collect(), "/subject")
}

#[test]
fn an_add_on_in_kube_system_is_not_folded_away() {
    let account = |binding: &str, name: &str| {
        let mut bound = bound_to("cluster-admin", None, "");
        bound["metadata"]["name"] = binding.into();
        bound["subjects"] = json!([{"kind": "ServiceAccount", "namespace": "kube-system", "name": name}]);
        bound
    };
    let accounts = json!([account("tiller", "tiller"), account("system:controller:stock", "stock")]);
    assert_eq!(admins(accounts), ["ServiceAccount kube-system/tiller"]);
}

#[test]
fn whoever_runs_pods_in_kube_system_is_an_admin() {
    let editors = json!([bound_to("edit", Some("kube-system"), "ops"), bound_to("edit", Some("pay"), "dev")]);
    assert_eq!(admins(editors), ["User ops"]);
}

#[test]
fn a_fresh_import_passes_strict_lint() {
    let bindings = json!([bound_to("view", None, USERS[0]), bound_to("edit", Some("kube-system"), USERS[1])]);
    let draft = Run::keelward("import rbac -f - --cluster prod").stdin(bindings.to_string()).ok();
    Run::keelward("lint --strict -f -").stdin(draft).says("0 warnings");
}
