//! The cluster checks each allowed request again, with its own RBAC. The gateway tells it which groups back the
//! request, and the projector has bound those groups.
//!
//! The projector needs a moment after a change, and a request's body cannot be sent twice. So just after a change the
//! gateway first asks the cluster whether it would allow the request, and waits briefly until it would.

use std::time::{Duration, Instant};

use http::Method;
use keelward_authority::{Permit, Result, State};
use keelward_policy::{
    Binding, Verdict,
    catalogue::RBAC_GROUP,
    rbac::{DATA_GROUP, TEAM_PREFIX, TERMINATING_DATA_GROUP},
    syntax::Principal,
};
use serde_json::{Value, json};

use crate::{Visit, attributes::Attributes, reply, route::Way, upstream::Outgoing};

/// For this long after a change, the cluster is asked first.
const RECENT: Duration = Duration::from_secs(5);
/// The longest that a request waits for the projector.
const SYNC_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What the cluster's RBAC needs to be told, to allow a request that the policy allows.
pub(crate) struct Backing<'a> {
    /// What the cluster's authorizer will be asked.
    pub attributes: &'a Attributes,
    through: Through<'a>,
    /// When the policy last changed in a way that may alter what the groups are bound to.
    changed_at: Option<Instant>,
}

enum Through<'a> {
    /// The group of the binding that allowed the request.
    Binding(&'a Binding),
    /// The group that reads Secrets for the gateway, which hands on only part of them.
    Data,
    /// The caller's teams. Kubernetes lets a writer of RBAC hand on whatever they hold, and teams hold their rights
    /// with denies subtracted.
    Teams(Vec<&'a str>),
    /// The group that every request has.
    Gateway,
}

/// What the cluster's authorizer says of a request.
pub(crate) enum SecondCheck {
    Passes,
    /// With the likely reason.
    Fails(String),
    /// It does not answer such questions.
    Unknown,
}

impl<'a> Backing<'a> {
    pub fn new(
        state: &'a State,
        who: &Principal,
        attributes: &'a Attributes,
        way: Way,
        verdict: Option<Verdict>,
    ) -> Self {
        let binding = verdict.and_then(Verdict::deciding).map(|found| state.policy.binding(found));
        let writes_rbac = attributes.group == RBAC_GROUP && matches!(&*attributes.verb, "create" | "update" | "patch");
        let through = match (way, binding) {
            (Way::Redacted, _) => Through::Data,
            (Way::Plain, _) if writes_rbac => Through::Teams(state.policy.bound_teams(who)),
            (Way::Plain, Some(binding)) => Through::Binding(binding),
            (Way::Plain, None) | (Way::OwnNamespaces, _) => Through::Gateway,
        };
        Self { attributes, through, changed_at: state.rbac_changed_at(binding) }
    }
}

impl Visit {
    fn is_in_terminating_namespace(&self, backing: &Backing) -> bool {
        match (&backing.attributes.namespace, &*self.link.namespaces.borrow()) {
            (Some(namespace), Some(view)) => view.terminating.contains(namespace),
            _ => false,
        }
    }

    /// The groups to impersonate, as the request's namespace stands now.
    pub(crate) fn groups(&self, backing: &Backing) -> Vec<String> {
        let is_terminating = self.is_in_terminating_namespace(backing);
        match &backing.through {
            Through::Binding(binding) if is_terminating => vec![binding.via_group(), binding.terminating_group()],
            Through::Binding(binding) => vec![binding.via_group()],
            Through::Data if is_terminating => vec![DATA_GROUP.into(), TERMINATING_DATA_GROUP.into()],
            Through::Data => vec![DATA_GROUP.into()],
            Through::Teams(teams) => teams.iter().map(|team| format!("{TEAM_PREFIX}{team}")).collect(),
            Through::Gateway => Vec::new(),
        }
    }

    /// Whether the projector may still be writing what the request needs.
    pub(crate) fn may_be_ahead_of_projector(&self, backing: &Backing) -> bool {
        let is_recent = |time: &Instant| time.elapsed() < RECENT;
        let namespace_is_new = match (&backing.attributes.namespace, &*self.link.namespaces.borrow()) {
            (Some(namespace), Some(view)) => {
                !view.labels.contains_key(namespace) || view.changed_at.get(namespace).is_some_and(is_recent)
            }
            _ => false,
        };
        // What a team holds changes with every grant, deny and member.
        matches!(backing.through, Through::Teams(_))
            || backing.changed_at.as_ref().is_some_and(is_recent)
            || namespace_is_new
    }

    /// Asks the cluster whether it would allow the request. If it may be about to, waits for that.
    pub(crate) async fn second_check(&self, backing: &Backing<'_>, permit: &Permit) -> Result<SecondCheck> {
        let Attributes { verb, group, resource, namespace, name } = backing.attributes;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let question = json!({"resourceAttributes": {
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        }});
        let (cluster, began) = (&self.link.name, Instant::now());
        loop {
            let status = self.review_upstream("SelfSubjectAccessReview", &question, self.groups(backing), permit);
            let Some(status) = status.await? else { return Ok(SecondCheck::Unknown) };
            if status["allowed"] == true {
                return Ok(SecondCheck::Passes);
            }
            if let Some(namespace) = namespace
                && self.link.has_namespace(namespace).await == Ok(false)
            {
                return Ok(SecondCheck::Fails(format!("the cluster {cluster} has no namespace {namespace:?}")));
            }
            if matches!(backing.through, Through::Teams(_)) && self.is_in_terminating_namespace(backing) {
                let why = "changing RBAC in a terminating namespace takes a binding for the whole cluster";
                return Ok(SecondCheck::Fails(why.into()));
            }
            if began.elapsed() > SYNC_TIMEOUT || !self.may_be_ahead_of_projector(backing) {
                return Ok(SecondCheck::Fails(format!(
                    "the policy allows this, but the RBAC of {cluster} does not; see `keelward cluster status {cluster}`"
                )));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Puts a review of the caller, with these groups, to the cluster. Returns its `status`, if the cluster gave one.
    pub(crate) async fn review_upstream(
        &self,
        kind: &str,
        spec: &Value,
        groups: Vec<String>,
        permit: &Permit,
    ) -> Result<Option<Value>> {
        let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase());
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let outgoing = Outgoing { groups, ..Outgoing::new(Method::POST, &path, None).with_json(&review) };
        let response = self.send(outgoing, permit).await?;
        if !response.status().is_success() {
            return Ok(None);
        }
        let answer: Option<Value> = reply::parse_as_it_comes(response.into_body()).await;
        Ok(answer.map(|mut answer| answer["status"].take()))
    }
}
