//! Using a cluster as its own admin, past Keelward.

use keelward_lab::Cluster;
use serde_json::{Value, json};

use super::{manifests::IMAGE, run::Run, wait::eventually};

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

/// kubectl as the cluster's own admin. It goes straight to the API server, and not through Keelward.
pub fn kubectl(cluster: &Cluster, line: &str) -> Run {
    Run::new("kubectl", line).env("KUBECONFIG", cluster.kubeconfig()).env("HOME", cluster.dir.path()).beside(cluster)
}

/// Whether the cluster's own authorizer allows a person what `line` asks of `kubectl auth can-i`.
pub fn cluster_allows(cluster: &Cluster, who: &str, line: &str) -> bool {
    kubectl(cluster, &format!("auth can-i {line} --as oidc:{who}")).finish().stdout.starts_with("yes")
}

/// Creates or updates these objects, as the cluster's own admin.
pub fn create(cluster: &Cluster, objects: impl IntoIterator<Item = Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(objects)});
    kubectl(cluster, "apply --server-side -f -").stdin(list.to_string()).ok();
}

/// Starts a pod named `web` and waits until it is ready. It prints `hello`, and serves that on port 8080.
pub fn start_pod(cluster: &Cluster, namespace: &str) {
    eventually("a default ServiceAccount", || {
        kubectl(cluster, &format!("-n {namespace} get serviceaccount default")).succeeds()
    });
    let script = "echo hello | tee /tmp/index.html; exec httpd -f -p 8080 -h /tmp";
    kubectl(cluster, &format!("-n {namespace} run web --image {IMAGE} -- sh -c '{script}'")).ok();
    kubectl(cluster, &format!("-n {namespace} wait --for condition=ready pod/web --timeout 90s")).ok();
}
