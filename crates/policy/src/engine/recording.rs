//! Where shells are recorded. This changes no decision: it says on what terms a shell that is allowed may open.
//!
//! Only the gateway can record. So wherever a RecordingPolicy holds, direct sign-in goes without shells. It goes without
//! the kubelet's proxy too, which opens a shell in any pod of a node.

use super::{
    policy::Policy,
    recording_rule::RecordingRule,
    site::{Cover, Extent, Naming, Site},
};
use crate::{ClusterRef, Request, Resource, object::Key};

impl Policy {
    /// The RecordingPolicy that has a say in a request, if it is for a shell or for the kubelet's proxy and one has. Like
    /// a deny, it counts if it might hold: in a namespace whose labels are not known, or across all namespaces.
    pub fn recording_policy_for(&self, request: &Request) -> Option<&Key> {
        let Resource::Kubernetes(place) = request.resource else { return None };
        if !self.classes.shells.contains(request.action) {
            return None;
        }
        let extent = match place.namespace {
            Some(name) if self.classes.namespaced.contains(request.action) => {
                Extent::Namespace(name, place.namespace_labels)
            }
            _ => Extent::AllNamespaces,
        };
        let places = self.hierarchy.covering(&Site { cluster: place.cluster, extent, name: Naming::Every }, Cover::Any);
        self.recording_rules_in(place.cluster).find(|rule| places.contains(&rule.place)).map(|rule| &rule.key)
    }

    /// Whether shells are recorded anywhere.
    pub(crate) fn has_recording_rules(&self) -> bool {
        !self.recording_rules.is_empty()
    }

    /// The rules that could hold somewhere in a cluster.
    pub(crate) fn recording_rules_in(&self, cluster: ClusterRef) -> impl Iterator<Item = &RecordingRule> {
        self.recording_rules.iter().filter(move |rule| {
            rule.cluster_selector.as_ref().is_none_or(|selector| selector.matches(cluster.labels))
                && self.hierarchy.reaches(rule.place, cluster)
        })
    }
}
