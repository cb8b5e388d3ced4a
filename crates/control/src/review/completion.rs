//! Filling in what a question leaves out, so that it is decided as the real request would be.

use std::collections::{HashMap, hash_map::Entry};

use keelward_authority::{Cluster, Error, Result, State};
use keelward_policy::{
    Item, Place, Question, Subject,
    catalogue::{Class, ResourceType},
    object::{Key, Kind},
    rbac::Namespaces,
    syntax::Name,
};

use crate::{control::Control, relay::labels_of};

/// Completes questions from one state. Labels that a question gives are left as they are.
pub(super) struct Completer<'a> {
    control: &'a Control,
    state: &'a State,
    /// By cluster, so that a batch of questions reads each cluster's namespaces once.
    namespaces: HashMap<Name, Namespaces>,
}

impl<'a> Completer<'a> {
    pub fn new(control: &'a Control, state: &'a State) -> Self {
        Self { control, state, namespaces: HashMap::new() }
    }

    /// Fills in the labels of a cluster and a namespace, or what is on record about an item.
    pub async fn complete(&mut self, question: &mut Question) -> Result<()> {
        let catalogue = self.state.policy.catalogue();
        let class = catalogue[question.action(catalogue)?].class;
        match &mut question.resource {
            Some(Subject::Kubernetes(place)) => self.complete_place(place, class).await?,
            Some(Subject::Platform(item)) => complete_item(self.state, item),
            None => {}
        }
        Ok(())
    }

    async fn complete_place(&mut self, place: &mut Place, class: Class) -> Result<()> {
        let Some(cluster) = self.state.cluster(&place.cluster) else {
            if place.cluster_labels.is_some() {
                return Ok(());
            }
            // An unregistered cluster has no labels, and "allowed" would mislead if its name was mistyped.
            return Err(Error::bad_input(format!(
                "no cluster {:?} is registered at the time in question; to ask about one that might be, give its labels",
                place.cluster
            )));
        };

        if place.cluster_labels.is_none() {
            place.cluster_labels = Some(cluster.labels.clone());
        }
        if place.namespace_labels.is_none()
            && let Some(namespace) = place.labelled_namespace(class)
        {
            let namespaces = self.namespaces_of(cluster).await?;
            place.namespace_labels = Some(labels_of(namespaces, namespace));
        }
        Ok(())
    }

    async fn namespaces_of(&mut self, cluster: &Cluster) -> Result<&Namespaces> {
        match self.namespaces.entry(cluster.name.clone()) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(slot) => Ok(slot.insert(self.control.namespaces(cluster).await?)),
        }
    }
}

/// Replaces an item with the one on record, unless the question gives it labels or a scope.
fn complete_item(state: &State, item: &mut Item) {
    if item.labels.is_empty()
        && item.scope.is_none()
        && let Some(recorded) = recorded_item(state, item)
    {
        *item = recorded;
    }
}

/// The cluster's record or the policy object that an item names, if there is one.
fn recorded_item(state: &State, item: &Item) -> Option<Item> {
    let name: Name = item.name.as_ref()?.parse().ok()?;
    if item.of == ResourceType::Cluster {
        return state.cluster(&name).map(Cluster::as_item);
    }
    let kind = Kind::ALL.iter().find(|kind| kind.resource_type() == item.of)?;
    let namespace = item.namespace.as_ref().and_then(|text| text.parse().ok());
    let object = state.policy.objects().get(&Key::new(*kind, namespace, name))?;
    Some(object.as_item())
}
