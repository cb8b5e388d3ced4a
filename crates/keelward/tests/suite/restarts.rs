//! `kubectl rollout restart`, without the right to write.

use crate::kit::*;

#[test]
fn an_operator_restarts_and_changes_nothing_else_until_writing_is_denied() {
    let stack = Stack::shared();
    stack.add_resource_group("restart");
    stack.kubectl(&format!("-n restart create deployment web --image {IMAGE} --replicas 0")).ok();
    let (operator, reader) =
        (stack.user_with_role("apps-operator", "restart"), stack.user_with_role("reader", "restart"));
    let restarted_at =
        || stack.kubectl("-n restart get deployment web").json()["spec"]["template"]["metadata"]["annotations"].take();

    reader.kubectl("rollout restart deployment/web").refused("k8s/deployments/restart");
    assert_eq!(restarted_at(), Value::Null);
    operator.kubectl("rollout restart deployment/web").says("restarted");
    let first = restarted_at();
    assert!(first["kubectl.kubernetes.io/restartedAt"].is_string(), "{first}");
    let by_api =
        r#"mutation { restartWorkload(cluster: "prod", kind: Deployment, namespace: "restart", name: "web") }"#;
    operator.ask(by_api);
    assert_ne!(restarted_at(), first);
    let allowed = column(&stack.admin.audit("--principal apps-operator@restart.example --outcome allowed"), "/action");
    assert!(allowed.contains(&"k8s/deployments/restart".into()) && !allowed.contains(&"k8s/deployments/write".into()));

    let restart = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "2031-01-01T00:00:00Z"}});
    let patch = |spec: Value| operator.kubectl("patch deployment web -p").arg(json!({"spec": spec}).to_string());
    patch(json!({"template": {"metadata": restart}})).ok();
    patch(json!({"template": {"metadata": restart}, "paused": true})).refused("k8s/deployments/write");
    patch(json!({"template": {"metadata": restart, "spec": {"serviceAccountName": "other"}}}))
        .refused("k8s/deployments/write");
    assert!(!cluster_allows(&stack.cluster, "apps-operator@restart.example", "-n restart patch deployments"));

    stack.admin.apply("Role restart-writes {rules: [{name: r, action: k8s/deployments/write}]}
        RoleBinding restart-frozen {deny: true, role: restart-writes, subjects: {people: [apps-operator@restart.example]}}");
    operator.kubectl("rollout restart deployment/web").refused("restart-frozen");
    assert!(operator.error_of(by_api).contains("restart-frozen"));
}
