//! The choice of questions and the report, with the cluster's answers made up.

use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use keelward_authority::{State, testing::TestAuthority};
use keelward_policy::{
    catalogue::Permission,
    rbac::{Namespaces, Rbac},
    syntax::Principal,
};

use super::{question::Question, report::compare, suspects, view::PolicyView};
use crate::fixtures::{POLICY, binding, role};

static NO_NAMESPACES: Namespaces = Namespaces::new();

fn view_of_prod(state: &State) -> PolicyView<'_> {
    let cluster = state.cluster("prod").unwrap();
    PolicyView { state, cluster, namespaces: &NO_NAMESPACES, user_prefix: "oidc:", now: Timestamp::now() }
}

fn answer(allowed: bool) -> SubjectAccessReviewStatus {
    SubjectAccessReviewStatus { allowed, reason: Some("a webhook said so".into()), ..Default::default() }
}

#[test]
fn a_binding_by_hand_is_reported_even_for_someone_who_has_yet_to_sign_in() {
    let state = TestAuthority::new(POLICY).state();
    let view = view_of_prod(&state);
    let known = state.policy.direct_principals();
    let mut actual = view.projection();
    assert!(suspects::questions(&view, &known, &actual).is_empty());

    actual.apply(role("legacy", &["delete", "get"]));
    actual.apply(binding("legacy", "legacy", &["oidc:cy@acme.example", "signs-in-elsewhere@acme.example"]));
    let unknown = suspects::unknown_principals(&view, &known, &actual);
    assert!(unknown.iter().any(|who| who.as_str() == "cy@acme.example"));
    assert!(!unknown.iter().any(|who| who.as_str() == "signs-in-elsewhere@acme.example"));

    let questions = suspects::questions(&view, &unknown, &actual);
    let report = compare(&view, &actual, &questions, &[answer(true), answer(true)]);
    assert_eq!(report.beyond_policy.len(), 1);
    let finding = &report.beyond_policy[0];
    assert_eq!(finding.binding, "ClusterRoleBinding legacy");
    let expected = ["get", "delete"].map(|verb| format!("{} cluster-wide", Permission::new("", "secrets", verb)));
    assert_eq!(finding.examples, expected);
}

#[test]
fn only_an_answer_that_differs_from_the_policys_is_reported() {
    let state = TestAuthority::new(POLICY).state();
    let view = view_of_prod(&state);
    let ana: Principal = "ana@acme.example".parse().unwrap();
    let questions = ["list", "delete"].map(|verb| Question {
        who: &ana,
        permission: Permission::new("", "pods", verb),
        namespace: Some("a"),
        name: None,
    });

    let agreeing = compare(&view, &Rbac::default(), &questions, &[answer(true), answer(false)]);
    assert_eq!(agreeing.gateway_only, 0);
    assert!(agreeing.beyond_policy.is_empty());

    let differing = compare(&view, &Rbac::default(), &questions, &[answer(false), answer(true)]);
    assert_eq!(differing.gateway_only, 1);
    assert_eq!(differing.beyond_policy[0].binding, "a webhook said so");
}
