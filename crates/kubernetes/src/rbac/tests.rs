use std::{collections::BTreeSet, sync::Arc};

use keelward_lab::check_each;
use keelward_policy::{
    catalogue::{Permission, RBAC_GROUP},
    rbac::{Bound, Cell, Id, RoleRef, Step, Subject},
};
use proptest::{
    collection, prop_assert_eq,
    sample::select,
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{
    found::{Found, is_resource},
    kind::Kind,
    rendering::render,
};

fn id(namespace: Option<&str>) -> Id {
    Id { namespace: namespace.map(Into::into), name: "keelward:x".into() }
}

fn cell(group: &str, resource: &str, verb: &str, name: Option<&str>) -> Cell {
    (Permission::new(group, resource, verb), name.map(Into::into))
}

fn role(namespace: Option<&str>, cells: impl IntoIterator<Item = Cell>) -> Step {
    Step::Role(id(namespace), Some(Arc::new(cells.into_iter().collect())))
}

fn binding(namespace: Option<&str>, subjects: impl IntoIterator<Item = Subject>) -> Step {
    let role = RoleRef { cluster_wide: true, name: "reader".into() };
    Step::Binding(id(namespace), Some(Bound { role, subjects: subjects.into_iter().collect() }))
}

fn read(object: Value) -> Found {
    serde_json::from_value(object).unwrap()
}

#[test]
fn resources_share_a_rule_only_if_their_group_verbs_and_name_are_the_same() {
    let cells = [
        cell("", "pods", "get", None),
        cell("", "services", "get", None),
        cell("", "secrets", "get", Some("db")),
        cell("apps", "deployments", "get", None),
        cell("apps", "deployments", "list", None),
    ];
    let expected = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"namespace": "a", "name": "keelward:x", "labels": {"app.kubernetes.io/managed-by": "keelward"}},
        "rules": [
            {"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["get"]},
            {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list"]},
            {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["db"], "verbs": ["get"]},
        ],
    });
    assert_eq!(render(&role(Some("a"), cells)), Some(expected));
}

#[test]
fn a_binding_is_written_as_the_api_server_stores_it_and_reads_back_the_same() {
    let subjects = [
        Subject::User("oidc:ana".into()),
        Subject::Group("team:sre".into()),
        Subject::ServiceAccount("ci".into(), "deploy".into()),
    ];
    let step = binding(None, subjects);
    let expected = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "keelward:x", "labels": {"app.kubernetes.io/managed-by": "keelward"}},
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": "reader"},
        "subjects": [
            {"apiGroup": RBAC_GROUP, "kind": "User", "name": "oidc:ana"},
            {"apiGroup": RBAC_GROUP, "kind": "Group", "name": "team:sre"},
            {"kind": "ServiceAccount", "namespace": "ci", "name": "deploy"},
        ],
    });
    assert_eq!(render(&step).unwrap(), expected);
    assert_eq!(read(expected).to_step(Kind::ClusterRoleBinding), step);
}

#[test]
fn an_empty_list_is_written_out_and_a_deletion_has_no_object() {
    let cases = [
        (role(None, []), "ClusterRole", "rules"),
        (role(Some("a"), []), "Role", "rules"),
        (binding(None, []), "ClusterRoleBinding", "subjects"),
        (binding(Some("a"), []), "RoleBinding", "subjects"),
    ];
    check_each(cases, |(step, kind, list)| {
        let object = render(&step).unwrap();
        assert_eq!(object["kind"], kind);
        assert_eq!(Kind::of(&step).name(), kind);
        assert_eq!(object[list], json!([]));
    });
    assert_eq!(render(&Step::Role(id(None), None)), None);
    assert_eq!(render(&Step::Binding(id(None), None)), None);
}

#[test]
fn urls_and_aggregation_give_cells_that_are_not_resources() {
    let rules = json!([
        {"apiGroups": [""], "resources": ["pods"], "resourceNames": [], "verbs": ["get"]},
        {"nonResourceURLs": ["/metrics"], "verbs": ["get"]},
    ]);
    let cells = read(json!({"rules": rules, "aggregationRule": {}})).cells();
    assert_eq!(cells.len(), 3);

    let on_resources: Vec<Cell> = cells.into_iter().filter(|(permission, _)| is_resource(permission)).collect();
    assert_eq!(on_resources, [cell("", "pods", "get", None)]);
}

fn generated_cells() -> impl Strategy<Value = BTreeSet<Cell>> {
    let groups = select(vec!["", "apps"]);
    let resources = select(vec!["pods", "pods/exec", "secrets"]);
    let verbs = select(vec!["get", "list", "delete"]);
    let names = select(vec![None, Some("db"), Some("web")]);
    let one =
        (groups, resources, verbs, names).prop_map(|(group, resource, verb, name)| cell(group, resource, verb, name));
    collection::btree_set(one, 0..20)
}

/// Sharing rules must neither give a cell that was not asked for, nor lose one.
#[test]
fn a_rendered_role_holds_exactly_its_cells() {
    let config = Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&generated_cells(), |cells| {
        let object = render(&role(None, cells.clone())).unwrap();
        prop_assert_eq!(read(object).cells(), cells);
        Ok(())
    });
    result.unwrap();
}
