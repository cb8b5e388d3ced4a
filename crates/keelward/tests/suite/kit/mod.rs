//! What the tests stand on.

mod http;
mod mock;
mod run;
mod server;

use std::{
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

pub use http::{Browser, Reply, block_on};
pub use keelward_lab::{Cluster, Size, repository, world::short};
pub use mock::{Mock, Relay};
pub use run::{Run, Running};
pub use serde_json::{Value, json};
pub use server::{Server, User};

/// Far longer than anything takes. Tests wait for outcomes; how fast they come is for the benchmarks.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub const IMAGE: &str = "localhost/busybox:lab";

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Ends a test that needs pods, or root, where there are none. `./x test` refuses to do that in CI.
macro_rules! needs_pods {
    () => {
        if std::env::var_os("KEELWARD_LAB_NO_NODE").is_some() {
            assert!(std::env::var_os("CI").is_none(), "CI may not skip tests that need pods");
            std::io::Write::write_all(&mut std::io::stderr(), b"\n*** SKIPPED: THIS TEST NEEDS PODS ***\n").unwrap();
            return;
        }
    };
}
pub(crate) use needs_pods;

pub fn column(list: &Value, pointer: &str) -> Vec<String> {
    let text = |item: &Value| item.pointer(pointer).map(|value| value.as_str().map_or(value.to_string(), Into::into));
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter().filter_map(text).collect()
}

/// kubectl as the cluster's own admin.
pub fn kubectl(cluster: &Cluster, line: &str) -> Run {
    Run::new("kubectl", line).env("KUBECONFIG", cluster.kubeconfig()).env("HOME", cluster.dir.path())
}

/// Whether the cluster's own authorizer allows it.
pub fn cluster_allows(cluster: &Cluster, who: &str, line: &str) -> bool {
    kubectl(cluster, &format!("auth can-i {line} --as oidc:{who}")).finish().stdout.starts_with("yes")
}

pub fn create(cluster: &Cluster, objects: impl IntoIterator<Item = Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    kubectl(cluster, "apply --server-side -f -").stdin(list.to_string()).ok();
}

pub fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

/// The CustomResourceDefinition of the namespaced `widgets` in a group.
pub fn widgets(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")}, "spec": spec})
}

pub fn deployment(namespace: &str, name: &str) -> Value {
    let pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": IMAGE}]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": name}, "spec": {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": pod}})
}

/// A server, and one cluster that is registered as `prod` with `env=prod`.
pub struct Stack {
    pub server: Server,
    pub cluster: Cluster,
    pub admin: User,
}

impl Stack {
    pub fn new(server: Server, cluster: Cluster) -> Self {
        let admin = server.admin();
        admin.add_cluster("prod", &cluster);
        admin.apply("Boundary acme {}");
        Self { server, cluster, admin }
    }

    pub fn own(size: Size) -> Self {
        Self::new(Server::start(""), Cluster::start(size, &[]))
    }

    /// One for all tests that run at the same time. Each keeps to namespaces and people of its own.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<Stack>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        shared.upgrade().unwrap_or_else(|| {
            let stack = Arc::new(Self::own(if std::env::var_os("KEELWARD_LAB_NO_NODE").is_some() {
                Size::Controllers
            } else {
                Size::Node
            }));
            *shared = Arc::downgrade(&stack);
            stack
        })
    }

    pub fn kubectl(&self, line: &str) -> Run {
        kubectl(&self.cluster, line)
    }

    /// Makes a namespace, and the resource group `/acme/<name>` of it and of `<name>-*`.
    pub fn place(&self, name: &str) {
        create(&self.cluster, [namespace(name, json!({}))]);
        self.admin.apply(&format!("ResourceGroup {name} {{boundary: acme, namespaces: [{name}, \"{name}-*\"]}}"));
    }

    /// `<role>@<place>.example`, with that built-in Role there, as the binding `<place>-<role>`.
    pub fn holder(&self, role: &str, place: &str) -> User {
        let who = format!("{role}@{place}.example");
        self.admin.apply(&format!("RoleBinding {place}-{role} {{role: keelward-builtin/{role}, scope: /acme/{place}, subjects: {{people: [{who}]}}}}"));
        self.server.user(&who).within(place)
    }

    /// A running pod named `web`, which prints one line and serves it on port 8080.
    pub fn pod(&self, namespace: &str) {
        eventually("a default ServiceAccount", || {
            self.kubectl(&format!("-n {namespace} get serviceaccount default")).succeeds()
        });
        let script = "echo hello | tee /tmp/index.html; exec httpd -f -p 8080 -h /tmp";
        self.kubectl(&format!("-n {namespace} run web --image {IMAGE} -- sh -c '{script}'")).ok();
        self.kubectl(&format!("-n {namespace} wait --for condition=ready pod/web --timeout 90s")).ok();
    }
}

/// Writes a chart of one ConfigMap that holds `.Values.word`, with more files if given. Returns its folder.
pub fn chart(parent: &std::path::Path, more: &[(&str, &str)]) -> String {
    let config_map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {word: {{ .Values.word | quote }} } }";
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: greeter, version: 1.2.3}"),
        ("values.yaml", "word: plain"),
        ("templates/map.yaml", &*format!("# A map.\n{config_map}")),
    ]
    .map(|(name, text)| (name, text.to_owned()));
    let folder = tempfile::tempdir_in(parent).unwrap().keep();
    std::fs::create_dir(folder.join("templates")).unwrap();
    for (name, text) in files.into_iter().chain(more.iter().map(|(name, text)| (*name, text.to_string()))) {
        std::fs::write(folder.join(name), text).unwrap();
    }
    folder.display().to_string()
}
