//! The list of actions, and which of them the built-in Roles have.

use itertools::Itertools;
use keelward_policy::{
    catalogue::Permission,
    object::{Kind, Object, Spec},
};

use super::*;

/// The Kubernetes permissions of every built-in action.
fn built_in_permissions() -> Vec<Permission> {
    let policy = compile("");
    let permissions: Vec<Permission> =
        policy.catalogue().iter().flat_map(|(_, action)| &action.carries).cloned().collect();
    assert!(permissions.len() > 600);
    permissions
}

#[test]
fn no_permission_has_two_actions() {
    let repeated: Vec<Permission> = built_in_permissions().into_iter().duplicates().collect();
    assert!(repeated.is_empty(), "{repeated:?}");
}

#[test]
fn no_permission_leads_around_a_deny() {
    check_each(built_in_permissions(), |permission| {
        assert!(!permission.to_string().contains('*'));
        assert!(!["escalate", "bind", "impersonate"].contains(&permission.verb.as_str()));
    });
}

/// Whether a built-in Role lists an action in its rule.
fn lists_action(role: &Object, action: &str) -> bool {
    let Spec::Role(spec) = &role.spec else { return false };
    let rule = &spec.rules[0];
    rule.actions.iter().chain(&rule.data_actions).any(|listed| listed == action)
}

#[test]
fn the_built_in_roles_by_action() {
    let policy = compile("");
    let roles: Vec<_> = policy
        .objects()
        .values()
        .filter(|object| object.key.kind == Kind::Role && object.key.name.as_str() != "admin")
        .collect();

    let mut rows = Vec::new();
    for (_, action) in policy.catalogue().iter() {
        let having = roles.iter().filter(|role| lists_action(role, &action.name));
        let row = format!("{:48} {}", action.name, having.map(|role| &role.key.name).join(" "));
        rows.push(row.trim_end().to_owned());
    }
    golden!(rows.join("\n"));
}

#[test]
fn an_action_object_reaches_built_in_roles_only_if_it_says_so() {
    let with = |built_in: bool| {
        compile(&short(&format!(
            "Action certs {{action: k8s/certs.x.io/read, namespaced: true, builtIn: {built_in}, rules: [{{apiGroups: [x.io], resources: [certs], verbs: [get]}}]}}
             Team admins {{members: [root@x]}}
             RoleBinding readers {{role: keelward-builtin/reader, subjects: {{people: [ana@x]}}}}"
        )))
    };
    let reads = |policy: &Policy, who| allowed(policy, &in_namespace(who, "k8s/certs.x.io/read", "web"));

    assert!(reads(&with(true), "ana@x"));
    assert!(!reads(&with(false), "ana@x"));
    assert!(reads(&with(false), "root@x"), "`admin` has every action");
}

#[test]
fn an_allow_gains_recordings_only_by_naming_them_and_a_wide_deny_covers_them() {
    let reads_recordings = |allow: &str, deny: &str| {
        let policy = compile(&short(&format!(
            "Role given {{rules: [{{name: r, actions: ['{allow}']}}]}}
             Role taken {{rules: [{{name: r, actions: ['{deny}']}}]}}
             RoleBinding given {{role: given, subjects: {{people: [ana@x]}}}}
             RoleBinding taken {{deny: true, role: taken, subjects: {{people: [ana@x]}}}}"
        )));
        allowed(&policy, &serde_json::json!({"as": "ana@x", "action": "platform/recording/read"}))
    };

    let cases = [
        ("platform/recording/read", "k8s/pods/read", true),
        ("platform/recording/*", "k8s/pods/read", true),
        ("*", "k8s/pods/read", false),
        ("platform/*", "k8s/pods/read", false),
        ("platform/recording/read", "*", false),
        ("platform/recording/read", "platform/*", false),
    ];
    check_each(cases, |(allow, deny, expected)| assert_eq!(reads_recordings(allow, deny), expected));
}
