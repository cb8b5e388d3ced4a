//! Where a cluster's answers differ from the policy's.

use std::collections::BTreeMap;

use k8s_openapi::api::authorization::v1::SubjectAccessReviewStatus;
use keelward_policy::{rbac::Rbac, syntax::Principal};
use serde::{Deserialize, Serialize};

use super::{question::Question, view::PolicyView};

pub(super) const EXAMPLES_PER_FINDING: usize = 3;

/// What verifying a cluster found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// How many SubjectAccessReviews were made.
    pub asked: usize,
    /// What the cluster allows and the policy refuses.
    pub beyond_policy: Vec<Finding>,
    /// How many of the survey's questions the policy allows and direct sign-in does not.
    pub gateway_only: usize,
}

/// One binding that gives one principal more than the policy does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The cluster's binding, the authorizer's own words if it was not RBAC, or an admission policy and its fault.
    pub binding: String,
    /// Who is given too much.
    pub principal: Principal,
    /// A few of the things that they are given, the most alarming first.
    pub examples: Vec<String>,
}

/// Compares the cluster's answers, which are in the order of the questions, with the policy's.
pub(super) fn compare(
    view: &PolicyView,
    actual: &Rbac,
    questions: &[Question],
    answers: &[SubjectAccessReviewStatus],
) -> Report {
    let mut report = Report { asked: questions.len(), ..Report::default() };
    let mut beyond_policy: BTreeMap<(String, &Principal), Vec<&Question>> = BTreeMap::new();
    for (question, answer) in questions.iter().zip(answers) {
        let policy_allows = view.allows(question);
        if policy_allows && !answer.allowed {
            report.gateway_only += 1;
        }
        if answer.allowed && !policy_allows {
            for binding in bindings_that_allow(view, actual, question, answer) {
                beyond_policy.entry((binding, question.who)).or_default().push(question);
            }
        }
    }
    for ((binding, who), mut allowed) in beyond_policy {
        allowed.sort_by_key(|question| question.rank());
        let examples = allowed.iter().take(EXAMPLES_PER_FINDING).map(ToString::to_string).collect();
        report.beyond_policy.push(Finding { binding, principal: who.clone(), examples });
    }
    report
}

/// The names of the bindings that allow a question or, if none does, the reason that the cluster gave.
fn bindings_that_allow(
    view: &PolicyView,
    actual: &Rbac,
    question: &Question,
    answer: &SubjectAccessReviewStatus,
) -> Vec<String> {
    let subjects = view.subjects(question.who);
    let mut names = Vec::new();
    for id in actual.allowing(&subjects, question.namespace, &question.permission, question.name.as_deref()) {
        let kind = if id.namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" };
        names.push(format!("{kind} {id}"));
    }
    if names.is_empty() {
        names.push(answer.reason.as_deref().unwrap_or("an authorizer that gave no reason").to_owned());
    }
    names
}
