//! Who has `restart`, beside who has `write`.

use super::*;

#[test]
fn a_restart_is_given_by_name_or_by_write_and_refused_with_write() {
    let rule = |actions: &str| format!("{{rules: [{{name: r, {actions}}}]}}");
    let all_but_write = "actions: [k8s/deployments/*], notActions: [k8s/deployments/write]";
    // The allow's rule, the deny's rule, and whether restarting and writing are then allowed.
    let cases = [
        ("action: k8s/deployments/restart", "action: k8s/pods/read", true, false),
        ("action: k8s/deployments/write", "action: k8s/pods/read", true, true),
        (all_but_write, "action: k8s/pods/read", false, false),
        ("action: k8s/deployments/restart", "action: k8s/deployments/write", false, false),
        ("action: k8s/deployments/restart", "action: k8s/statefulsets/write", true, false),
        ("action: k8s/deployments/restart", all_but_write, false, false),
        ("action: k8s/deployments/write", "action: k8s/deployments/restart", false, false),
    ];
    check_each(cases, |(given, denied, may_restart, may_write)| {
        let policy = compile(&short(&format!(
            "Boundary acme {{}}
            ResourceGroup pay {{boundary: acme, namespaces: [pay]}}
            Role given {}
            Role denied {}
            RoleBinding allow {{role: given, scope: /acme/pay, subjects: {{people: [ana@x.example]}}}}
            RoleBinding deny {{deny: true, role: denied, subjects: {{people: [ana@x.example]}}}}",
            rule(given),
            rule(denied)
        )));
        let may = |verb| allowed(&policy, &in_namespace("ana@x.example", &format!("k8s/deployments/{verb}"), "pay"));
        assert_eq!((may("restart"), may("write")), (may_restart, may_write));
    });
}
