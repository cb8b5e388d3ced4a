//! What the holder of `k8s/namespaces/manage` may do to a Namespace.
//!
//! A namespace's name and labels decide which bindings hold in it, and its labels which pods it admits. So whoever
//! chooses them must not be able to take someone else's namespace, slip from under a deny, or reach a node.

use jiff::Timestamp;

use super::{
    hierarchy::{Group, is_protected},
    policy::Policy,
    site::Cover,
    verdict::Verdict,
};
use crate::{
    ClusterRef, Kubernetes, Request, Resource,
    catalogue::ActionId,
    object::{PodSecurity, Spec},
    syntax::{Labels, NAMESPACE_NAME_LABEL, Pattern, Principal, Selector},
};

/// The label with the Pod Security level that a namespace enforces.
pub const POD_SECURITY_LABEL: &str = "pod-security.kubernetes.io/enforce";
const POD_SECURITY_PREFIX: &str = "pod-security.kubernetes.io/";

/// The creation, relabelling or deletion of one Namespace.
#[derive(Debug, Clone, Copy)]
pub struct NamespaceEdit<'a> {
    /// Who wants to make it.
    pub principal: &'a Principal,
    /// The cluster that has the namespace, or is to.
    pub cluster: ClusterRef<'a>,
    /// The namespace's name.
    pub name: &'a str,
    /// Its labels now, or `None` if it is to be created.
    pub before: Option<&'a Labels>,
    /// The labels that it is to have, or `None` if it is to be deleted.
    pub after: Option<&'a Labels>,
}

impl<'a> NamespaceEdit<'a> {
    /// The labels that it has at either end.
    fn labels(&self) -> impl Iterator<Item = &'a Labels> {
        self.before.into_iter().chain(self.after)
    }

    fn inside(&self, action: ActionId, labels: &'a Labels) -> Request<'a> {
        let place = Kubernetes {
            cluster: self.cluster,
            namespace: Some(self.name),
            namespace_labels: Some(labels),
            name: None,
        };
        Request { principal: self.principal, action, resource: Resource::Kubernetes(place), target: None }
    }

    fn on_object(&self, action: ActionId, labels: &'a Labels) -> Request<'a> {
        let place = Kubernetes {
            cluster: self.cluster,
            namespace: None,
            namespace_labels: Some(labels),
            name: Some(self.name),
        };
        Request { principal: self.principal, action, resource: Resource::Kubernetes(place), target: None }
    }
}

impl Policy {
    /// Whether `k8s/namespaces/manage` allows an edit. The error says why not.
    pub fn check_namespace_edit(&self, edit: &NamespaceEdit, now: Timestamp) -> Result<(), String> {
        for labels in edit.labels() {
            let managing = edit.inside(self.catalogue.manage_namespaces(), labels);
            let verdict = self.decide(&managing, now);
            if !verdict.is_allowed() {
                return Err(self.reason(&managing, verdict));
            }
            self.check_denies(edit, labels, now)?;
        }
        if is_protected(edit.name) || edit.name.starts_with("kube-") || edit.name == "default" {
            return Err(format!("the namespace {} belongs to the cluster", edit.name));
        }

        let own = self.managed_groups(edit, now);
        if own.is_empty() {
            return Err(format!("the namespace {} would be in no resource group", edit.name));
        }
        match (edit.before, edit.after) {
            (Some(before), Some(after)) => self.check_selections(edit, before, after, &[])?,
            // What a manager could not have made, they could delete and make anew without its labels.
            (Some(labels), None) | (None, Some(labels)) => self.check_only_in(&own, edit, labels)?,
            (None, None) => {}
        }
        match edit.after {
            Some(after) => check_pod_security(edit.before, after, lowest_level(&own)),
            None => Ok(()),
        }
    }

    /// The lowest Pod Security level that the principal may enforce in the namespace.
    pub fn lowest_pod_security(&self, edit: &NamespaceEdit, now: Timestamp) -> PodSecurity {
        lowest_level(&self.managed_groups(edit, now))
    }

    /// A deny of changing the Namespace holds. So does one of deleting anything in it, which deleting it would do.
    fn check_denies(&self, edit: &NamespaceEdit, labels: &Labels, now: Timestamp) -> Result<(), String> {
        let verb = if edit.after.is_some() { "update" } else { "delete" };
        let change = self.catalogue.for_request("", "namespaces", verb);
        let mut requests: Vec<Request> = change.into_iter().map(|change| edit.on_object(change, labels)).collect();
        if edit.after.is_none() {
            for (id, action) in self.catalogue.iter() {
                if action.class.is_namespaced() && action.carries.iter().any(|carried| carried.verb == "delete") {
                    requests.push(edit.inside(id, labels));
                }
            }
        }

        for request in requests {
            if let verdict @ Verdict::Denied(_) = self.decide(&request, now) {
                return Err(self.reason(&request, verdict));
            }
        }
        Ok(())
    }

    /// The groups that hold the namespace, and through which the principal manages it.
    fn managed_groups(&self, edit: &NamespaceEdit, now: Timestamp) -> Vec<&Group> {
        let Some(labels) = edit.after.or(edit.before) else { return Vec::new() };
        let allows = self.matching_allows(&edit.inside(self.catalogue.manage_namespaces(), labels), now);
        let is_managed = |group: &Group| {
            let mut places = allows.iter().map(|allow| self.binding(*allow).place);
            places.any(|place| group.is_within(place))
        };
        self.groups_holding(edit, labels).filter(|group| is_managed(group)).collect()
    }

    fn groups_holding(&self, edit: &NamespaceEdit, labels: &Labels) -> impl Iterator<Item = &Group> {
        let groups = self.hierarchy.groups().iter().filter(|group| group.is_in(edit.cluster));
        groups.filter(|group| group.holds(edit.name, Some(labels), Cover::All))
    }

    /// The namespace may be in another group only if that takes in all of an own one, as a group of `*` does. No
    /// choice of the manager's then put it there.
    fn check_only_in(&self, own: &[&Group], edit: &NamespaceEdit, labels: &Labels) -> Result<(), String> {
        for other in self.groups_holding(edit, labels) {
            let is_own = own.iter().any(|group| group.place == other.place);
            if !is_own && !own.iter().any(|group| has_names_of(other, group, edit.name)) {
                return Err(format!("the namespace {} is also in {}", edit.name, self.describe_group(other)));
            }
        }

        // The labels that the namespace must have to be the manager's at all.
        let selectors = own.iter().filter_map(|group| group.spec.namespace_selector.as_ref());
        let needed: Vec<&str> = selectors.flat_map(Selector::fixed_keys).collect();
        let mut plain = labels.clone();
        plain.retain(|key, _| {
            key == NAMESPACE_NAME_LABEL || key.starts_with(POD_SECURITY_PREFIX) || needed.contains(&key.as_str())
        });
        self.check_selections(edit, &plain, labels, own)
    }

    /// Two sets of labels must put the namespace into the same Scopes, and the same groups other than `own`.
    fn check_selections(&self, edit: &NamespaceEdit, one: &Labels, two: &Labels, own: &[&Group]) -> Result<(), String> {
        let differs = |selector: Option<&Selector>| selector.is_some_and(|it| it.matches(one) != it.matches(two));
        let refusal =
            |what: String| format!("its labels would decide whether the namespace {} is in {what}", edit.name);

        for group in self.hierarchy.groups() {
            let is_own = own.iter().any(|own| own.place == group.place);
            let may_hold = group.is_in(edit.cluster) && group.holds_name(edit.name);
            if !is_own && may_hold && differs(group.spec.namespace_selector.as_ref()) {
                return Err(refusal(self.describe_group(group)));
            }
        }
        for object in self.objects.values() {
            let Spec::Scope(scope) = &object.spec else { continue };
            for target in scope.kubernetes_targets().filter(|target| target.is_in(edit.cluster)) {
                let may_hold = target.namespace.as_ref().is_none_or(|pattern| pattern.matches(edit.name));
                if may_hold && differs(target.namespace_selector.as_ref()) {
                    return Err(refusal(object.key.to_string()));
                }
            }
        }
        Ok(())
    }

    fn describe_group(&self, group: &Group) -> String {
        let path = self.hierarchy.paths().find(|path| self.hierarchy.find(path) == Some(group.place));
        path.map_or("another resource group".into(), |path| format!("the resource group {path}"))
    }
}

/// Whether `outer` has every name of a pattern by which `inner` has this one.
fn has_names_of(outer: &Group, inner: &Group, name: &str) -> bool {
    let patterns = |group: &Group| match group.spec.namespaces.as_slice() {
        [] => vec![Pattern::Any],
        listed => listed.iter().filter(|pattern| pattern.matches(name)).cloned().collect(),
    };
    patterns(inner).iter().any(|narrow| patterns(outer).iter().any(|wide| wide.includes(narrow)))
}

fn lowest_level(groups: &[&Group]) -> PodSecurity {
    groups.iter().map(|group| group.spec.pod_security.unwrap_or_default()).max().unwrap_or_default()
}

/// A level may only rise, and a version only become `latest`. What is enforced must also be at least `lowest`.
fn check_pod_security(before: Option<&Labels>, after: &Labels, lowest: PodSecurity) -> Result<(), String> {
    let level = |value: Option<&String>| value?.parse::<PodSecurity>().ok();
    let keys = before.into_iter().flatten().chain(after).map(|(key, _)| key);

    for key in keys.filter(|key| key.starts_with(POD_SECURITY_PREFIX)) {
        let old = before.and_then(|before| before.get(key));
        let new = after.get(key);
        if old == new {
            continue;
        }
        if key.ends_with("-version") {
            if new.is_none_or(|version| version != "latest") {
                return Err(format!("that could weaken Pod Security: {key} can only become latest"));
            }
            continue;
        }
        let floor = if key == POD_SECURITY_LABEL { lowest } else { PodSecurity::Privileged };
        let least = level(old).map_or(floor, |old| old.max(floor));
        if level(new) < Some(least) {
            return Err(format!("that would weaken Pod Security: {key} must be at least {least}"));
        }
    }
    if before.is_none() && !after.contains_key(POD_SECURITY_LABEL) {
        return Err(format!("a new namespace needs the label {POD_SECURITY_LABEL}={lowest}"));
    }
    Ok(())
}
