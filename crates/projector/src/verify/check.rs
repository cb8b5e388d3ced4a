//! Putting the questions to a cluster.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use keelward_authority::{Permit, Result, State, actions::VerifyCluster};
use keelward_fleet::{Failure, Link, RbacInspector};
use keelward_kubernetes::{admission::name_for, rbac::to_rbac};
use keelward_policy::{catalogue::Permission, rbac::Subject, syntax::Principal};
use tokio::task::block_in_place;

use super::{
    question::Question,
    report::{Finding, Report, compare},
    survey, suspects,
    view::PolicyView,
};

const MOST_REVIEWS_IN_FLIGHT: usize = 16;

/// Reads the RBAC of the permit's cluster, questions its authorizer, and reports where it differs from the policy.
pub async fn verify(permit: &Permit<VerifyCluster>, state: &State, link: &Link) -> Result<Report> {
    let inspector = link.connected().await?.rbac_inspector(permit)?;
    let actual = to_rbac(&inspector.list_rbac().await?);
    let Some(namespaces) = link.watched_namespaces().await else {
        return Err(Failure::Unreachable("its namespaces cannot be listed".into()).into());
    };
    let view = PolicyView {
        state,
        cluster: &permit.cluster,
        namespaces: &namespaces.labels,
        user_prefix: &permit.operation().authority().settings().user_prefix,
        now: Timestamp::now(),
    };

    let known = state.policy.direct_principals();
    let mut everyone = known.clone();
    everyone.extend(suspects::unknown_principals(&view, &known, &actual));
    let questions: Vec<Question> = block_in_place(|| {
        let mut distinct = BTreeSet::new();
        distinct.extend(survey::questions(&view, &known));
        distinct.extend(suspects::questions(&view, &everyone, &actual));
        distinct.into_iter().collect()
    });

    let reviews: Vec<SubjectAccessReviewSpec> = questions.iter().map(|question| review_of(&view, question)).collect();
    let answers = ask(&inspector, reviews).await?;
    let mut report = compare(&view, &actual, &questions, &answers);
    report.beyond_policy.extend(broken_seals(&view, link).await?);
    Ok(report)
}

/// A finding for each admission policy that is not in force. It names one of those on whom it should hold.
async fn broken_seals(view: &PolicyView<'_>, link: &Link) -> Result<Vec<Finding>> {
    let policy = &view.state.policy;
    let mut findings = Vec::new();
    for seal in policy.seals(view.cluster.id(), view.now) {
        let is_under_it = |who: &Principal| policy.seals_on(who, view.cluster.id(), view.now).contains(&seal);
        if let Some(fault) = link.fault_of(&seal).await?
            && let Some(principal) = policy.direct_principals().into_iter().find(is_under_it)
        {
            let example =
                format!("every indirect route to the Secrets of {}, to them and its other subjects", seal.deny);
            let binding = format!("ValidatingAdmissionPolicy {} {fault}, which", name_for(&seal));
            findings.push(Finding { binding, principal, examples: vec![example] });
        }
    }
    Ok(findings)
}

/// The cluster's answers, in the order of the reviews.
async fn ask(
    inspector: &RbacInspector,
    reviews: Vec<SubjectAccessReviewSpec>,
) -> Result<Vec<SubjectAccessReviewStatus>, Failure> {
    let answers = stream::iter(reviews).map(|review| inspector.review_access(review));
    let answers = answers.buffered(MOST_REVIEWS_IN_FLIGHT).boxed();
    answers.try_collect().await
}

/// A question, as the cluster would see it from someone who has signed in directly.
fn review_of(view: &PolicyView, question: &Question) -> SubjectAccessReviewSpec {
    let Permission { group, resource, verb } = &question.permission;
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes = ResourceAttributes {
        group: Some(group.clone()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        verb: Some(verb.clone()),
        namespace: question.namespace.map(Into::into),
        name: question.name.clone(),
        ..Default::default()
    };
    let mut groups = Vec::new();
    for subject in view.subjects(question.who) {
        if let Subject::Group(group) = subject {
            groups.push(group);
        }
    }
    SubjectAccessReviewSpec {
        user: Some(format!("{}{}", view.user_prefix, question.who)),
        groups: Some(groups),
        resource_attributes: Some(attributes),
        ..Default::default()
    }
}
