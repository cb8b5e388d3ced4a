//! `kubectl auth can-i --list`: what the caller may do in a namespace, as RBAC rules.
//!
//! Whatever is listed works. Where rules cannot say all that works, the answer says that it is incomplete, and why.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;
use keelward_authority::{Error, Permit, Result, State};
use keelward_policy::{
    catalogue::Permission,
    rbac::Cell,
    syntax::{Labels, Pattern},
};
use keelward_projector::objects::{Found, rules};
use serde_json::{Value, json};

use super::access::{as_sent, rehearse};
use crate::{
    Visit,
    attributes::Attributes,
    backing::Backing,
    route::{Routed, Way},
};

const BY_NAME: &str = "you may do more to objects of some names, which rules cannot list; ask about one by name";
const SECRET_NAMES: &str = "you may list and describe Secrets, without their values";
const NOT_IN_CLUSTER: &str = "the policy allows more than the cluster's RBAC does; see `keelward cluster status`";
const UNCONFIRMED: &str = "the cluster did not say what its own RBAC allows";

/// Stands for the names that no binding spells out, since none can have a space.
const OTHER_NAME: &str = "any other";

/// What has been found so far.
struct Listing<'a> {
    visit: &'a Visit,
    state: &'a State,
    namespace: &'a str,
    labels: Option<Labels>,
    /// What the policy allows, by the groups that would back it in the cluster.
    allowed: BTreeMap<Vec<String>, BTreeSet<Cell>>,
    /// Why the rules are incomplete.
    omissions: BTreeSet<&'static str>,
}

/// The `status` of a SelfSubjectRulesReview.
pub(super) async fn status(visit: &Visit, state: &State, namespace: &str, permit: &Permit) -> Result<Value> {
    if namespace.is_empty() {
        return Err(Error::bad_input("a review of rules needs a namespace"));
    }
    let labels = visit.link.labels(namespace).await;
    let mut listing = Listing { visit, state, namespace, labels, allowed: BTreeMap::new(), omissions: BTreeSet::new() };
    let patterns = state.policy.name_patterns(visit.operation.principal()?, Timestamp::now());
    for permission in state.policy.catalogue().iter().flat_map(|(_, action)| &action.carries) {
        listing.add(permission, &patterns).await?;
    }
    let mut cells = listing.confirmed_by_cluster(permit).await?;
    for (group, resource) in [
        ("authorization.k8s.io", "selfsubjectaccessreviews"),
        ("authorization.k8s.io", "selfsubjectrulesreviews"),
        ("authentication.k8s.io", "selfsubjectreviews"),
    ] {
        cells.insert((Permission::new(group, resource, "create"), None));
    }
    let urls =
        ["/api", "/api/*", "/apis", "/apis/*", "/healthz", "/livez", "/openapi", "/openapi/*", "/readyz", "/version"];
    let mut status = json!({
        "resourceRules": rules(&cells),
        "nonResourceRules": [{"verbs": ["get"], "nonResourceURLs": urls}],
        "incomplete": !listing.omissions.is_empty(),
    });
    if !listing.omissions.is_empty() {
        status["evaluationError"] = listing.omissions.iter().join("; and ").into();
    }
    Ok(status)
}

impl Listing<'_> {
    /// Adds a permission for all objects, or else for those names that the caller's bindings spell out.
    async fn add(&mut self, permission: &Permission, patterns: &[&Pattern]) -> Result<()> {
        if self.add_if_allowed(permission, None).await? {
            return Ok(());
        }
        // Any other Namespace has labels of its own, and belongs in the list for that one.
        if self.request(permission, None).is_namespace() {
            self.add_if_allowed(permission, Some(self.namespace)).await?;
            if permission.verb != "get" && self.groups_if_allowed(permission, Some(OTHER_NAME)).await?.is_some() {
                self.omissions.insert(BY_NAME);
            }
            return Ok(());
        }
        let mut other_names = BTreeSet::new();
        for pattern in patterns {
            other_names.insert(OTHER_NAME.to_owned());
            if let Some(name) = pattern.exact() {
                self.add_if_allowed(permission, Some(name)).await?;
            } else if let Pattern::Prefix(prefix) = pattern {
                other_names.insert(format!("{prefix}{OTHER_NAME}"));
            }
        }
        for name in other_names {
            if self.groups_if_allowed(permission, Some(&name)).await?.is_some() {
                self.omissions.insert(BY_NAME);
            }
        }
        Ok(())
    }

    async fn add_if_allowed(&mut self, permission: &Permission, name: Option<&str>) -> Result<bool> {
        let Some(groups) = self.groups_if_allowed(permission, name).await? else { return Ok(false) };
        self.allowed.entry(groups).or_default().insert((permission.clone(), name.map(Into::into)));
        Ok(true)
    }

    fn request(&self, Permission { group, resource, verb }: &Permission, name: Option<&str>) -> Attributes {
        let asked = Attributes {
            verb: verb.clone().into(),
            group: group.clone(),
            resource: resource.clone(),
            namespace: Some(self.namespace.into()),
            name: name.map(Into::into),
        };
        as_sent(self.state.policy.catalogue(), asked)
    }

    async fn groups_if_allowed(&mut self, permission: &Permission, name: Option<&str>) -> Result<Option<Vec<String>>> {
        let (visit, state) = (self.visit, self.state);
        let (who, request) = (visit.operation.principal()?, self.request(permission, name));
        let routed = Routed::with_labels(state, visit.cluster(state)?, &request, self.labels.as_ref())?;
        match routed.way(who) {
            Way::Redacted => {
                self.omissions.insert(SECRET_NAMES);
            }
            // The caller may list their own Namespaces, which is not the right to get any.
            Way::OwnNamespaces if request.verb == "get" && name.is_none() => return Ok(None),
            Way::OwnNamespaces | Way::Plain => {}
        }
        match rehearse(visit, &routed).await {
            Ok((way, verdict)) => Ok(Some(visit.groups(&Backing::new(state, who, &request, way, verdict)))),
            Err(Error::Refused(_)) => Ok(None),
            Err(other) => Err(other),
        }
    }

    /// What the policy allows and the cluster's RBAC does too.
    async fn confirmed_by_cluster(&mut self, permit: &Permit) -> Result<BTreeSet<Cell>> {
        let (spec, mut confirmed) = (json!({"namespace": self.namespace}), BTreeSet::new());
        for (groups, cells) in std::mem::take(&mut self.allowed) {
            let status = self.visit.review_upstream("SelfSubjectRulesReview", &spec, groups, permit).await?;
            let rules = status.and_then(|mut status| serde_json::from_value(status["resourceRules"].take()).ok());
            if rules.is_none() {
                self.omissions.insert(UNCONFIRMED);
                continue;
            }
            let held = Found { rules, ..Found::default() }.cells();
            for cell in cells {
                let (wanted, name) = &cell;
                if held.iter().any(|(held, only)| held.implies(wanted) && (only.is_none() || only == name)) {
                    confirmed.insert(cell);
                } else {
                    self.omissions.insert(NOT_IN_CLUSTER);
                }
            }
        }
        Ok(confirmed)
    }
}
