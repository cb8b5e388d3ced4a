use std::collections::BTreeSet;

use keelward_policy::object::{Kind, Spec};

use super::*;

#[test]
fn no_permission_has_two_actions_or_leads_around_a_deny() {
    let policy = compile("");
    let mut seen = BTreeSet::new();
    for permission in policy.catalogue().iter().flat_map(|(_, action)| &action.carries) {
        assert!(seen.insert(permission), "{permission} twice");
        assert!(!permission.to_string().contains('*'), "{permission}");
        assert!(!["escalate", "bind", "impersonate"].contains(&&*permission.verb), "{permission}");
    }
    assert!(seen.len() > 600);
}

#[test]
fn the_built_in_roles_by_action() {
    let policy = compile("");
    let roles =
        policy.objects().values().filter(|object| object.key.kind == Kind::Role && &*object.key.name != "admin");
    let roles: Vec<_> = roles.collect();
    let rows = policy.catalogue().iter().map(|(_, action)| {
        let having = roles.iter().filter(|role| {
            matches!(&role.spec, Spec::Role(spec) if spec.rules[0].actions.contains(&action.name) || spec.rules[0].data_actions.contains(&action.name))
        });
        format!("{:48} {}", action.name, itertools::join(having.map(|role| &role.key.name), " ")).trim_end().to_owned()
    });
    golden!(itertools::join(rows, "\n"));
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
    assert!(reads(&with(false), "root@x"));
}
