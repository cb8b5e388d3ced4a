//! Stock clients through the gateway.

use crate::kit::*;

/// Makes two resource groups. Returns a contributor of the first, and one of the second who aims at the first.
fn insider_and_outsider(stack: &Stack, inside: &str, outside: &str) -> (User, User) {
    stack.add_resource_group(inside);
    stack.add_resource_group(outside);
    (stack.user_with_role("contributor", inside), stack.user_with_role("contributor", outside).in_namespace(inside))
}

#[test]
fn kubectl_works_for_whoever_is_allowed_and_for_nobody_else() {
    needs_pods!();
    let stack = Stack::shared();
    let (ana, outsider) = insider_and_outsider(&stack, "shop", "yard");
    stack.pod("shop");
    let map = ana.file("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}");
    let cases = [
        ("get pods".to_owned(), "web", "k8s/pods/read"),
        (format!("apply -f {map}"), "configmap/made created", "k8s/configmaps/read"),
        ("logs web".into(), "hello", "k8s/pods/read"),
        ("exec web -- echo inside".into(), "inside", "k8s/pods/read"),
        (format!("cp {map} web:/tmp/copied"), "", "k8s/pods/read"),
        ("exec web -- cat /tmp/copied".into(), "name: made", "k8s/pods/read"),
    ];
    check_each(cases, |(line, words, action)| {
        ana.kubectl(&line).says(words);
        outsider.kubectl(&line).refused(&format!("no binding gives contributor@yard.example {action}"));
    });
}

#[test]
fn kubectl_tells_people_who_they_are_and_what_they_may_do() {
    let stack = Stack::shared();
    let (ana, outsider) = insider_and_outsider(&stack, "office", "field");
    assert_eq!(ana.kubectl("auth can-i create pods").ok(), "yes");
    outsider.kubectl("auth can-i create pods").refused("no");
    ana.kubectl("auth can-i --list").says("deployments.apps");
    ana.kubectl("auth whoami").says("oidc:contributor@office.example");
    assert_eq!(ana.kubectl("get namespaces -o name").ok(), "namespace/office");
}

#[test]
fn kubectl_watches_and_helm_installs_for_whoever_is_allowed_and_for_nobody_else() {
    let stack = Stack::shared();
    let (ana, outsider) = insider_and_outsider(&stack, "depot", "street");
    let chart = chart(ana.home.path(), &[]);
    ana.kubectl("create configmap made").ok();
    let mut watch = ana.kubectl("get configmaps --watch").spawn();
    watch.prints("made");
    ana.client("helm", &format!("install greeting {chart} --wait")).says("deployed");
    watch.prints("greeting");
    outsider.kubectl("get configmaps --watch").refused("k8s/configmaps/read");
    outsider.client("helm", &format!("install other {chart}")).refused("keelward: no binding");
}

#[test]
fn kubectl_opens_shells_and_ports_over_websocket_and_spdy_only_with_the_right() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("tunnels");
    stack.pod("tunnels");
    let ana = stack.user_with_role("contributor", "tunnels");
    let reader = stack.user_with_role("reader", "tunnels");
    let file = ana.file("file", "text");
    check_each(["true", "false"], |websockets| {
        let over = |run: Run| {
            run.env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", websockets).env("KUBECTL_PORT_FORWARD_WEBSOCKETS", websockets)
        };
        over(ana.kubectl("exec -i web -- cat")).stdin("through").says("through");
        over(reader.kubectl("exec web -- true")).refused("k8s/pods/exec");
        over(reader.kubectl(&format!("cp {file} web:/tmp/x"))).refused("k8s/pods/exec");
        let mut forward = over(ana.kubectl("port-forward web :8080")).spawn();
        let address = forward.prints("Forwarding from ").split(' ').next().unwrap().to_owned();
        assert_eq!(Reply::to(User::http_client(&ana.ca).get(format!("http://{address}"))).text, "hello\n");
        over(reader.kubectl("port-forward web :8080")).refused("k8s/pods/portForward");
    });
}

#[test]
fn the_python_client_works_for_someone_with_one_namespace() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("lab");
    stack.pod("lab");
    let script = "from kubernetes import client, config, stream; config.load_kube_config(); api = client.CoreV1Api()
print([item.metadata.name for item in api.list_namespace().items + api.list_namespaced_pod('lab').items])
print(stream.stream(api.connect_get_namespaced_pod_exec, 'web', 'lab', command=['echo', 'from', 'python'], stdout=True))";
    let (operator, reader) = (stack.user_with_role("apps-operator", "lab"), stack.user_with_role("reader", "lab"));
    assert_eq!(operator.client("python-kube", "-c").arg(script).ok(), "['lab', 'web']\nfrom python");
    let refused = reader.client("python-kube", "-c").arg(script).finish();
    assert!(
        refused.code == 1 && refused.stderr.contains("403") && refused.stderr.contains("k8s/pods/exec"),
        "{refused:?}"
    );
}

#[test]
fn k9s_works_for_someone_with_one_namespace() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("screen");
    stack.pod("screen");
    let reader = stack.user_with_role("reader", "screen");
    reader.k9s("pods", &["web", "Running"]);
}

#[test]
fn nothing_that_a_client_sends_changes_who_goes_upstream() {
    let stack = Stack::shared();
    stack.add_resource_group("masks");
    let ana = stack.user_with_role("reader", "masks");
    ana.kubectl("get pods --as system:admin --as-group system:masters").refused("--as works through Keelward only");
    let whoami = ana
        .request("POST /k8s/prod/apis/authentication.k8s.io/v1/selfsubjectreviews")
        .json(&json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}));
    let seen = Reply::to(whoami.header("x-remote-user", "root").header("x-remote-group", "system:masters")).json();
    assert_eq!(
        seen["status"]["userInfo"],
        json!({"username": "oidc:reader@masks.example", "groups": ["keelward:gateway", "system:authenticated"]})
    );

    // A hop-by-hop header must not make a proxy drop the identity, and a dotted path must not be cleaned after it is judged.
    let raw = |path: &str| {
        use std::io::{Read, Write};
        let (mut stream, mut answer) = (ana.tls(), String::new());
        write!(stream, "GET /k8s/prod{path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\nconnection: close, impersonate-user, impersonate-group\r\n\r\n", ana.token).unwrap();
        let _ = stream.read_to_string(&mut answer);
        answer[9..12].to_owned()
    };
    let cases = [
        ("/api/v1/namespaces/masks/pods", "200"),
        ("/api/v1/namespaces/masks/pods/../../kube-system/secrets", "400"),
        ("/metrics", "403"),
    ];
    check_each(cases, |(path, status)| assert_eq!(raw(path), status));
}

#[test]
fn no_cluster_is_shown_to_someone_without_a_right_in_it() {
    let stack = Stack::shared();
    stack.add_resource_group("strangers");
    let ana = stack.user_with_role("reader", "strangers");
    assert_eq!(ana.http("GET /k8s/prod/version").status, 200);
    assert_eq!(ana.http("GET /k8s/elsewhere/version").status, 403);
    stack
        .server
        .user("nobody@strangers.example")
        .kubectl("get pods")
        .refused("has no right in a cluster named \"prod\"");
    assert_eq!(stack.server.with_token("").http("GET /k8s/prod/version").status, 401);
}

#[test]
fn each_layer_refuses_by_itself() {
    let stack = Stack::shared();
    stack.add_resource_group("layers");
    let ana = stack.user_with_role("apps-operator", "layers");
    // The API has checked only a shell. With the token that it minted, the gateway decides the rest for itself.
    let minted = ana.ask(r#"mutation { terminalToken(cluster: "prod", namespace: "layers", pod: "web") }"#);
    let past_the_api = stack.server.with_token(minted.as_str().unwrap());
    past_the_api.kubectl("-n layers get pods").ok();
    past_the_api.kubectl("-n layers create configmap x").refused("keelward: no binding");
    assert!(past_the_api.error_of("{ me { principal } }").starts_with("UNAUTHENTICATED"));

    // Past the gateway too, with its own token and the groups that it would assert.
    let token = stack.kubectl("-n keelward-system create token keelward-gateway").ok();
    let server = stack.kubectl("config view -o jsonpath={.clusters[0].cluster.server}").ok();
    let ca = stack.cluster.dir.path().join("ca.crt");
    let as_gateway = |line: &str| {
        Run::new(
            "kubectl",
            &format!(
                "--kubeconfig /dev/null -s {server} --certificate-authority {} --token {token} {line}",
                ca.display()
            ),
        )
        .env("HOME", ana.home.path())
        .beside(&stack.cluster)
    };
    let as_ana = "--as oidc:nobody@layers.example --as-group keelward:gateway --as-group keelward:via:default/layers-apps-operator";
    as_gateway(&format!("{as_ana} -n layers get pods")).ok();
    as_gateway(&format!("{as_ana} -n layers create configmap x")).refused("forbidden");
    as_gateway(&format!("{as_ana} -n default get pods")).refused("forbidden");
    let lists =
        ["pods -A", "namespaces", "secrets -n keelward-system", "configmaps -n keelward-system", "clusterroles"];
    check_each(lists, |what| {
        as_gateway(&format!("get {what}")).refused("forbidden");
    });
}

#[test]
fn an_owner_cannot_hand_on_a_denied_right_or_touch_what_keelward_manages() {
    let stack = Stack::shared();
    stack.add_resource_group("estate");
    let owner = stack.user_with_role("owner", "estate");
    stack.admin.apply(
        "Role estate-secrets {rules: [{name: r, action: k8s/secrets/reveal}]}
        RoleBinding estate-no-secrets {deny: true, role: estate-secrets, subjects: {people: [owner@estate.example]}}",
    );
    owner.kubectl("create role pods --verb get --resource pods").ok();
    owner.kubectl("create role secrets --verb get --resource secrets").refused("not currently held");
    owner.kubectl("delete role pods").ok();
    owner.kubectl("delete rolebinding keelward:builtin:owner").refused("Keelward manages");
    owner.kubectl("delete --raw /apis/rbac.authorization.k8s.io/v1/namespaces/estate/rolebindings").refused("by name");
    stack.admin.kubectl("delete namespace keelward-system").refused("Keelward manages");
}

#[test]
fn a_thousand_creates_succeed_once_each_while_the_api_server_sends_goaway() {
    let stack = Stack::new(Server::start(""), Cluster::start(Size::ControlPlane, &["--goaway-chance=0.02"]));
    let (client, url) = (
        User::http_client(&stack.admin.ca),
        format!("{}/k8s/prod/api/v1/namespaces/default/configmaps", stack.server.url),
    );
    let create = || {
        (0..125).all(|_| {
            Reply::to(
                client.post(&url).bearer_auth(&stack.admin.token).json(&json!({"metadata": {"generateName": "many-"}})),
            )
            .status
                == 201
        })
    };
    std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(create)).into_iter().for_each(|thread| assert!(thread.join().unwrap()))
    });
    assert_eq!(stack.kubectl("get configmaps -o name").ok().matches("many-").count(), 1000);
}

#[test]
fn a_connection_goes_on_after_a_write_is_refused_before_its_body_has_come() {
    use std::io::{Read, Write};
    let stack = Stack::shared();
    stack.add_resource_group("unread");
    let reader = stack.user_with_role("reader", "unread");
    let head = |line: &str, more: &str| {
        format!("{line} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\n{more}\r\n\r\n", reader.token)
    };
    let (mut stream, mut status, mut rest) = (reader.tls(), [0; 12], String::new());
    let post = head("POST /k8s/prod/api/v1/namespaces/unread/configmaps", "content-length: 2");
    stream.write_all(post.as_bytes()).unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 403");
    write!(stream, "{{}}{}", head("GET /k8s/prod/version", "connection: close")).unwrap();
    let _ = stream.read_to_string(&mut rest);
    assert!(rest.contains("HTTP/1.1 200"), "{rest}");
}
