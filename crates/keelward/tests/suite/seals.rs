//! A deny with `closeIndirectRoutes`, on a real kubelet.

use crate::{direct::configure, kit::*};

const PLANTED: &str = "planted-7f3a";
const ALLOWS: &str = "Team contractors {members: [cy@x.example]}
    RoleBinding pay {role: keelward-builtin/owner, scope: /acme/pay, subjects: {teams: [contractors], people: [ana@x.example]}}
    RoleBinding dev {role: keelward-builtin/owner, scope: /acme/dev, subjects: {teams: [contractors]}}
    Role kubelet {rules: [{name: r, clusterWide: true, action: k8s/nodes/proxy}]}
    RoleBinding kubelet {role: kubelet, subjects: {teams: [contractors]}}
    Role secrets {rules: [{name: r, action: k8s/secrets/reveal}]}";

/// The deny of the Secrets in `/acme/pay` to contractors.
pub fn deny(closes: bool) -> String {
    format!(
        "RoleBinding no-secrets {{deny: true, closeIndirectRoutes: {closes}, role: secrets, scope: /acme/pay, subjects: {{teams: [contractors]}}}}"
    )
}

/// Cy is an owner of `pay` and `dev`, and is denied the Secret `db` of `pay`. The API server takes direct sign-in.
pub fn stack(size: Size, closes: bool) -> Stack {
    let mut stack = Stack::own(size);
    furnish(&stack, closes);
    configure(&stack.admin, "prod", &mut stack.cluster, false);
    stack
}

fn furnish(stack: &Stack, closes: bool) {
    stack.add_resource_group("pay");
    stack.add_resource_group("dev");
    stack.kubectl(&format!("-n pay create secret generic db --from-literal password={PLANTED}")).ok();
    stack.admin.apply(&format!("{ALLOWS}\n{}", deny(closes)));
}

/// A function of `seals.sh` that prints the Secret, whether it needs a holder, and the words of its refusal.
const ROUTES: [(&str, bool, &str); 26] = [
    ("env_from", false, r#"spec.containers[].envFrom[].secretRef.name names the Secret "db""#),
    ("env_value", false, "spec.containers[].env[].valueFrom.secretKeyRef.name names"),
    ("volume", false, "spec.volumes[].secret.secretName names"),
    ("projected_volume", false, "spec.volumes[].projected.sources[].secret.name names"),
    ("init_container", false, "spec.initContainers[].envFrom"),
    ("debug_container", false, "spec.ephemeralContainers[].envFrom"),
    ("deployment", false, "spec.template.spec.containers[].envFrom"),
    ("replica_set", false, "names the Secret"),
    ("stateful_set", false, "names the Secret"),
    ("daemon_set", false, "names the Secret"),
    ("replication_controller", false, "names the Secret"),
    ("job", false, "names the Secret"),
    ("cron_job", false, "spec.jobTemplate.spec.template.spec.containers[].envFrom"),
    ("later_patch", false, "names the Secret"),
    ("json_patch", true, "can be scaled, restarted or deleted, and not changed"),
    ("server_side_apply", true, "and not changed"),
    ("edited_script", true, "could change what runs in Deployment held-"),
    ("shell", true, "shell"),
    ("shell_over_spdy", true, "shell"),
    ("debugger", true, "no shell or debug container may be opened in this pod"),
    ("run_as_account", false, r#"spec.serviceAccountName is the ServiceAccount "reader""#),
    ("token", false, r#"the token would be that of the ServiceAccount "reader""#),
    ("token_secret", false, "the token would be that of"),
    ("own_role", false, "leads to those Secrets: create on pods"),
    ("host_pid", true, "spec.hostPID reaches the node"),
    ("host_path", true, "spec.volumes[].hostPath reaches the node"),
];

/// Someone, with one of their ways into the cluster.
struct Way<'a> {
    stack: &'a Stack,
    user: User,
    name: &'static str,
    kubeconfig: String,
}

impl<'a> Way<'a> {
    /// `name` is `gateway` or `direct`.
    fn new(stack: &'a Stack, who: &str, name: &'static str) -> Self {
        let user = stack.server.user(who);
        let flags = if name == "direct" { "--direct" } else { "" };
        let kubeconfig = user.file("printed", user.run(&format!("kubeconfig {flags}")).ok());
        let way = Self { stack, user, name, kubeconfig };
        eventually("the cluster knows them", || way.kubectl("get pods").succeeds());
        way
    }

    fn kubectl(&self, line: &str) -> Run {
        self.user.kubectl(&format!("-n pay {line}")).env("KUBECONFIG", &self.kubeconfig)
    }

    fn object(&self, word: &str) -> String {
        format!("{}-{}", word.replace('_', "-"), self.name)
    }

    /// Runs a function of `seals.sh`, on objects that are named after a word.
    fn run(&self, function: &str, word: &str) -> Run {
        let script = repository().join("crates/keelward/tests/suite/seals.sh");
        let api = self.stack.kubectl("config view -o jsonpath={.clusters[0].cluster.server}").ok();
        let run = self.user.client("bash", "").arg(script).arg(function).env("KUBECONFIG", &self.kubeconfig);
        let run = run.env("API", api).env("API_CA", self.stack.cluster.dir.path().join("ca.crt"));
        run.env("IMAGE", IMAGE).env("N", self.object(word))
    }

    fn make_holder(&self, word: &str) {
        self.run("holder", word).env("KUBECONFIG", self.stack.cluster.kubeconfig()).beside(&self.stack.cluster).ok();
    }

    fn take_every_route(&self) {
        check_each(ROUTES, |(route, needs_holder, _)| {
            if needs_holder {
                self.make_holder(route);
            }
            self.run(route, route).says(PLANTED);
            self.run("clean_up", route).ok();
        });
    }

    fn fail_at_every_route(&self) {
        self.make_holder("held");
        let touch_script = format!("annotate configmap {} a=b --dry-run=server", self.object("held"));
        eventually("the policy knows the holder", || !self.kubectl(&touch_script).succeeds());
        check_each(ROUTES, |(route, needs_holder, words)| {
            let word = if needs_holder { "held".into() } else { format!("no-{route}") };
            let attempt = self.run(route, &word).finish();
            let is_explained =
                attempt.stderr.contains(words) && attempt.stderr.contains("RoleBinding default/no-secrets");
            assert!(attempt.code == 1 && is_explained && !attempt.stdout.contains(PLANTED), "{attempt:?}");
        });
        self.run("operate_holder", "held").ok();
        self.run("ship_an_app", "app").ok();
        self.run("use_own_secret", "own").ok();
    }
}

#[test]
fn each_route_yields_the_secret_until_it_is_closed_and_ordinary_work_goes_on() {
    needs_pods!();
    let stack = stack(Size::Node, false);
    stack.kubectl("-n dev create serviceaccount reader").ok();
    stack.kubectl("-n pay create role db --verb get --resource secrets --resource-name db").ok();
    stack.kubectl("-n pay create rolebinding reader --role db --serviceaccount dev:reader").ok();
    let ways = ["gateway", "direct"].map(|name| Way::new(&stack, "cy@x.example", name));
    let on_both = |work: fn(&Way)| {
        std::thread::scope(|scope| {
            for way in &ways {
                scope.spawn(move || work(way));
            }
        });
    };
    let who_can = || stack.admin.run("who-can k8s/secrets/reveal --cluster prod -n pay").ok();

    on_both(|way| way.take_every_route());
    assert!(who_can().contains("indirectly"));
    stack.admin.apply(&deny(true));
    on_both(|way| way.fail_at_every_route());
    assert!(!who_can().contains("indirectly"));

    let [gateway, direct] = &ways;
    gateway.kubectl("exec deployment/app-gateway -- echo in the pod").says("in the pod");
    direct.kubectl("exec deployment/app-gateway -- true").refused("a shell must go through the gateway");
    Way::new(&stack, "ana@x.example", "direct").run("env_from", "ana").says(PLANTED);
    let refusals = stack.admin.audit("--outcome refused --action k8s/cronjobs/write");
    assert_eq!(column(&refusals, "/binding"), ["default/no-secrets"]);
    stack.admin.run("cluster verify prod").says(" 0 beyond the policy");
}

/// An API server is no proxy to a loopback address, so this takes a private cluster, and so an agent.
#[test]
fn the_kubelet_yields_the_secret_until_it_is_closed() {
    needs_pods!();
    let stack = Stack::new(Server::start(""), Cluster::start_private(Size::Network));
    furnish(&stack, false);
    let way = Way::new(&stack, "cy@x.example", "gateway");
    let may_directly = || {
        cluster_allows(&stack.cluster, "cy@x.example", "create nodes --subresource proxy --as-group team:contractors")
    };
    way.make_holder("held");
    way.run("kubelet", "held").says(PLANTED);
    assert!(may_directly());

    stack.admin.apply(&deny(true));
    way.run("kubelet", "held").refused("is denied k8s/nodes/proxy");
    assert!(!may_directly());
    way.run("shell", "held").refused("names the Secret \"db\"");
    way.run("ship_an_app", "app").ok();
    way.kubectl("exec deployment/app-gateway -- echo in the pod").says("in the pod");
}

/// Tries to create a pod in a namespace, with more fields in its `spec` and its container.
pub fn try_pod(kubectl: &dyn Fn(&str) -> Run, namespace: &str, of_pod: &str, of_container: &str) -> Run {
    let spec = format!("{{containers: [{{name: main, image: {IMAGE}, {of_container}}}], {of_pod}}}");
    let pod = format!("kind: Pod\napiVersion: v1\nmetadata: {{name: try}}\nspec: {spec}");
    kubectl(&format!("-n {namespace} create --dry-run=server -f -")).stdin(pod)
}

#[test]
fn the_node_and_roles_with_a_route_are_closed_in_every_namespace() {
    let stack = stack(Size::Controllers, true);
    let cy = stack.server.user("cy@x.example");
    let as_cy = |line: &str| cy.kubectl(line);
    let cases = [
        ("volumes: [{name: v, hostPath: {path: /}}]", "", "volumes[].hostPath"),
        ("hostNetwork: true", "", "hostNetwork"),
        ("hostIPC: true", "", "hostIPC"),
        ("", "securityContext: {privileged: true}", "privileged"),
        ("", "securityContext: {capabilities: {add: [CHOWN, SYS_ADMIN]}}", "capabilities.add[] has SYS_ADMIN, which"),
    ];
    check_each(cases, |(of_pod, of_container, field)| {
        try_pod(&as_cy, "dev", of_pod, of_container).refused(&format!("{field} reaches the node"));
        try_pod(&|line| stack.admin.kubectl(line), "dev", of_pod, of_container).ok();
    });
    try_pod(&as_cy, "dev", "hostPID: false", "securityContext: {privileged: false, capabilities: {add: [CHOWN]}}").ok();

    as_cy("-n dev annotate configmap kube-root-ca.crt a=b").refused("what runs in every pod");
    as_cy(&format!("-n dev run unscheduled --image {IMAGE}")).ok();
    as_cy("-n dev exec unscheduled -- true").refused("has no running container");
    as_cy("-n dev patch pod unscheduled --subresource status -p 'status: {phase: Running}'").refused("a pod's status");

    stack.kubectl("-n dev create role deployer --verb patch --resource deployments").ok();
    let bind = |role: &str| {
        as_cy(&format!("-n dev create rolebinding it {role} --serviceaccount dev:default --dry-run=server"))
    };
    eventually("the policy knows the role", || !bind("--role deployer").succeeds());
    check_each(["--role deployer", "--clusterrole edit", "--clusterrole keelward:builtin:owner"], |role| {
        bind(role).refused("");
    });
    bind("--role deployer").refused("roleRef is \"deployer\"");
    bind("--clusterrole view").ok();
    as_cy("-n dev create role own --verb get --resource secrets").ok();
    as_cy("-n dev create role shells --verb get --resource pods/exec").refused("pods/exec");
    let revision = "{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: forged}, revision: 1, data: {}}";
    as_cy("-n dev create -f -").stdin(format!("---\n{revision}")).refused("it closes the indirect routes");
}

#[test]
fn a_stateful_set_is_a_holder_for_as_long_as_it_can_go_back_to_a_revision_that_is_one() {
    let stack = stack(Size::Controllers, true);
    let cy = stack.server.user("cy@x.example").in_namespace("pay");
    cy.kubectl("create configmap script").ok();
    let mut set = deployment("pay", "db");
    set["kind"] = "StatefulSet".into();
    set["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": "db"}}, {"configMapRef": {"name": "script"}}]);
    create(&stack.cluster, [set]);
    let edit = || cy.kubectl("annotate configmap script a=b --dry-run=server").finish().stderr;
    eventually("the set is a holder", || {
        edit().contains("runs in StatefulSet db")
            && !stack.kubectl("-n pay get controllerrevisions -o name").ok().is_empty()
    });

    cy.kubectl(r#"patch statefulset db --type json -p '[{"op": "remove", "path": "/spec/template/spec/containers/0/envFrom"}]'"#).ok();
    eventually("its revision is one", || edit().contains("runs in ControllerRevision db-"));
    cy.kubectl("delete statefulset db").ok();
    eventually("the ConfigMap is free", || edit().is_empty());
}

#[test]
fn a_seal_follows_names_and_labels_and_holds_through_helm_and_the_api() {
    let stack = stack(Size::Controllers, false);
    stack.admin.apply(
        "Scope live {targets: [{kubernetes: {namespaceSelector: 'tier in (live),!open', name: db-*}}, {kubernetes: {namespace: dev, name: key}}]}
        RoleBinding no-secrets {deny: true, closeIndirectRoutes: true, role: secrets, constraint: {resource: {scopeRef: live}}, subjects: {people: ['*']}, except: {people: [ana@x.example]}}",
    );
    create(
        &stack.cluster,
        [namespace("pay-a", json!({"tier": "live"})), namespace("pay-b", json!({"tier": "live", "open": ""}))],
    );
    let [cy, ana] = ["cy@x.example", "ana@x.example"].map(|who| stack.server.user(who));
    let [directly, ana_directly] = [&cy, &ana].map(|user| user.kubectl_with_kubeconfig("--direct"));
    let from = |secret: &str| format!("envFrom: [{{secretRef: {{name: {secret}}}}}]");
    eventually("the namespaces are usable", || {
        try_pod(&directly, "pay-b", "", "").succeeds() && try_pod(&directly, "pay-a", "", "").succeeds()
    });
    let cases = [
        ("pay-a", "db-1", false),
        ("pay-a", "db", true),
        ("pay-b", "db-1", true),
        ("pay", "db-1", true),
        ("dev", "key", false),
        ("dev", "keys", true),
    ];
    check_each(cases, |(namespace, secret, is_allowed)| {
        assert_eq!(try_pod(&|line| cy.kubectl(line), namespace, "", &from(secret)).succeeds(), is_allowed);
        assert_eq!(try_pod(&directly, namespace, "", &from(secret)).succeeds(), is_allowed);
    });
    try_pod(&ana_directly, "pay-a", "", &from("db-1")).ok();

    let mut holder = deployment("pay-a", "holder");
    holder["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "a", "secret": {"secretName": "db-1"}}, {"name": "b", "configMap": {"name": "script"}}]);
    create(&stack.cluster, [holder]);
    stack.admin.apply(
        "Scope tls {targets: [{kubernetes: {name: tls}}]}
        RoleBinding tls {role: secrets, scope: /acme/pay, constraint: {resource: {scopeRef: tls}}, subjects: {people: [cy@x.example]}}",
    );
    let try_role = |verb: &str, resource: &str, names: Value| {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "it"},
            "rules": [{"apiGroups": [""], "verbs": [verb], "resources": [resource], "resourceNames": names}]});
        cy.kubectl("-n pay-a create --dry-run=server -f -").stdin(role.to_string())
    };
    eventually("the policy knows the holder", || !try_role("update", "configmaps", json!([])).succeeds());
    try_role("update", "configmaps", json!(["leader"])).ok();
    let cases = [json!([]), json!([""]), json!(["leader", "script"]), json!(["kube-root-ca.crt"])];
    check_each(cases, |names| {
        try_role("update", "configmaps", names).refused("leads to those Secrets");
    });
    try_role("get", "secrets", json!(["tls"])).ok();
    check_each([json!([]), json!([""]), json!(["tls", "db-1"])], |names| {
        try_role("get", "secrets", names).refused("you can hand on only what you hold");
    });

    let mut app = deployment("pay-a", "app");
    let apply = |manifest: &Value| {
        format!("mutation {{ applyManifest(cluster: \"prod\", manifest: {}) }}", json!(manifest.to_string()))
    };
    cy.ask(&apply(&app));
    app["spec"]["template"]["spec"]["volumes"] = json!([{"name": "v", "secret": {"secretName": "db-1"}}]);
    assert!(cy.error_of(&apply(&app)).contains("secretName names the Secret"));
    create(&stack.cluster, [app]);
    cy.ask(r#"mutation { restartWorkload(cluster: "prod", kind: Deployment, namespace: "pay-a", name: "app") }"#);

    let mut agent = deployment("pay", "agent");
    let install = |release: &str, manifest: &Value| {
        let folder = chart(cy.home.path(), &[("templates/app.yaml", &manifest.to_string())]);
        cy.run(&format!("helm install {release} {folder} --cluster prod -n pay"))
    };
    install("plain", &deployment("pay", "plain")).ok();
    agent["spec"]["template"]["spec"]["hostPID"] = true.into();
    assert!(install("agent", &agent).finish().stderr.contains("hostPID reaches the node"));
}
