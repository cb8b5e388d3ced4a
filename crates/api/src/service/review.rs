//! Questions about the policy, answered with what the server knows of its clusters and objects.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Result, State};
use keelward_fleet::Published;
use keelward_policy::{
    Decision, Question, Subject,
    object::{Key, Kind},
    rbac::Namespaces,
    review::Holder,
    syntax::Name,
};

use crate::relay::labels_of;

pub const READ_AUDIT: &str = "platform/audit/read";
pub const REVIEW: &str = "platform/access/review";

/// Fills in the labels that a question leaves out.
struct Completer<'a> {
    operation: &'a Operation,
    state: &'a State,
    namespaces: HashMap<Name, Namespaces>,
}

impl Completer<'_> {
    async fn complete(&mut self, question: &mut Question) -> Result<()> {
        let class = self.state.policy.catalogue()[question.action(self.state.policy.catalogue())?].class;
        match &mut question.resource {
            Some(Subject::Kubernetes(place)) => {
                // An unregistered cluster has no labels, and "allowed" would mislead if that was a slip of the hand.
                let unknown = || {
                    Error::bad_input(format!(
                        "no cluster {:?} is registered at the time in question; to ask about one that might be, give its labels",
                        place.cluster
                    ))
                };
                let Some(cluster) = self.state.cluster(&place.cluster) else {
                    return place.cluster_labels.as_ref().map(drop).ok_or_else(unknown);
                };
                place.cluster_labels.get_or_insert_with(|| cluster.labels.clone());
                if let Some(namespace) = place.labelled_namespace(class).filter(|_| place.namespace_labels.is_none()) {
                    let known = match self.namespaces.entry(cluster.name.clone()) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(slot) => slot.insert(
                            Namespaces::read(self.operation.authority().store(), cluster).await?.unwrap_or_default(),
                        ),
                    };
                    place.namespace_labels = Some(labels_of(known, namespace));
                }
            }
            Some(Subject::Platform(item)) if item.labels.is_empty() && item.scope.is_none() => {
                let name = item.name.as_ref().and_then(|name| name.parse::<Name>().ok());
                let kind = Kind::ALL.iter().find(|kind| kind.resource_type() == item.of);
                let key = kind.zip(name.clone()).map(|(kind, name)| {
                    Key::new(*kind, item.namespace.as_ref().and_then(|text| text.parse().ok()), name)
                });
                let object = key.and_then(|key| Some(self.state.policy.objects().get(&key)?.as_item()));
                let cluster = name
                    .and_then(|name| Some(self.state.cluster(&name)?.as_item()))
                    .filter(|cluster| cluster.of == item.of);
                object.or(cluster).into_iter().for_each(|known| *item = known);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Anyone may ask about themselves. Each question gets its own answer, or its own error.
pub async fn check(operation: &Operation, questions: Vec<Result<Question>>) -> Result<Vec<Result<Decision>>> {
    let (state, me) = (operation.authority().state()?, operation.principal()?);
    let about_others = questions.iter().flatten().any(|question| question.principal != *me);
    let _permit = operation.read(&state, if about_others { Ask::to(REVIEW) } else { Ask::own("access/check", "") })?;
    let mut completer = Completer { operation, state: &state, namespaces: HashMap::new() };
    let mut answers = Vec::new();
    for question in questions {
        let answer = async {
            let mut question = question?;
            completer.complete(&mut question).await?;
            Ok(state.policy.explain(&question.request(state.policy.catalogue())?, Timestamp::now()))
        };
        answers.push(answer.await);
    }
    Ok(answers)
}

/// With `at`, by the policy, teams, grants and locks of that moment. Namespaces have the labels of today.
pub async fn who_can(operation: &Operation, mut question: Question, at: Option<Timestamp>) -> Result<Vec<Holder>> {
    let authority = operation.authority();
    let mut state = authority.state()?;
    let permit = operation.read(&state, Ask::to(REVIEW))?;
    if let Some(at) = at {
        state = Arc::new(authority.state_at(authority.store().revision_at(at).await?, &permit).await?);
    }
    Completer { operation, state: &state, namespaces: HashMap::new() }.complete(&mut question).await?;
    Ok(state.policy.who_can(&question.request(state.policy.catalogue())?, at.unwrap_or_else(Timestamp::now)))
}
