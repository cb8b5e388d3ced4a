//! A cluster's namespaces, from a watch.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Instant,
};

use futures::StreamExt;
use k8s_openapi::{ClusterResourceScope, api::core::v1::Namespace};
use keelward_policy::rbac::Namespaces;
use kube::{Resource, core::ObjectMeta, runtime::watcher::Event};
use serde::Deserialize;
use tokio::sync::watch;

use crate::{client::Reader, failure::Failure};

/// Events that have arrived together are published as one view.
const LARGEST_BATCH: usize = 256;

/// Every namespace of a cluster, at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NamespaceView {
    /// The labels of each.
    pub labels: Namespaces,
    /// Those that are being deleted. Nothing can be created in them.
    pub terminating: BTreeSet<String>,
    /// When each was last seen to appear, get other labels or begin to terminate. The first list does not count.
    pub changed_at: HashMap<String, Instant>,
}

impl NamespaceView {
    /// Returns whether this was news.
    fn insert(&mut self, name: &str, metadata: ObjectMeta) -> bool {
        let labels = metadata.labels.unwrap_or_default();
        let is_relabelled = self.labels.get(name) != Some(&labels);
        self.labels.insert(name.into(), labels);
        let begins_to_terminate = metadata.deletion_timestamp.is_some() && self.terminating.insert(name.into());
        is_relabelled || begins_to_terminate
    }

    fn remove(&mut self, name: &str) {
        self.labels.remove(name);
        self.terminating.remove(name);
        self.changed_at.remove(name);
    }
}

/// As much of a Namespace as we read. It stands in for kube's `PartialObjectMeta`, which reads `managedFields` too.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct NamespaceMetadata {
    #[serde(deserialize_with = "keelward_kubernetes::times::without_managed_fields")]
    pub metadata: ObjectMeta,
}

impl Resource for NamespaceMetadata {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        Namespace::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        Namespace::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        Namespace::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        Namespace::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }

    fn metadata_api() -> bool {
        true
    }
}

/// A view that is being built from events.
#[derive(Default)]
struct Builder {
    view: NamespaceView,
    /// False during a list. Half a list would look like deletions.
    is_whole: bool,
}

impl Builder {
    fn apply(&mut self, event: Event<NamespaceMetadata>) {
        match event {
            Event::Init => *self = Self::default(),
            Event::InitDone => self.is_whole = true,
            Event::InitApply(object) | Event::Apply(object) => {
                let name = object.metadata.name.clone().unwrap_or_default();
                if self.view.insert(&name, object.metadata) && self.is_whole {
                    self.view.changed_at.insert(name, Instant::now());
                }
            }
            Event::Delete(object) => self.view.remove(&object.metadata.name.unwrap_or_default()),
        }
    }
}

/// Publishes each new view until the watch fails.
pub(crate) async fn follow(reader: &Reader, views: &watch::Sender<Option<Arc<NamespaceView>>>) -> Failure {
    let mut batches = reader.watch_everywhere::<NamespaceMetadata>(&()).ready_chunks(LARGEST_BATCH);
    let mut builder = Builder::default();
    while let Some(events) = batches.next().await {
        for event in events {
            match event {
                Ok(event) => builder.apply(event),
                Err(failure) => return failure,
            }
        }
        if builder.is_whole && views.borrow().as_deref() != Some(&builder.view) {
            views.send_replace(Some(Arc::new(builder.view.clone())));
        }
    }
    Failure::Unreachable("the watch ended".into())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use keelward_lab::check_each;
    use keelward_policy::syntax::Labels;

    use super::*;

    fn namespace(name: &str, env: &str) -> NamespaceMetadata {
        let labels = Labels::from([("env".into(), env.into())]);
        let metadata = ObjectMeta { name: Some(name.into()), labels: Some(labels), ..Default::default() };
        NamespaceMetadata { metadata }
    }

    fn terminating(name: &str, env: &str) -> NamespaceMetadata {
        let mut object = namespace(name, env);
        object.metadata.deletion_timestamp = Some(Time(Timestamp::UNIX_EPOCH));
        object
    }

    /// A builder whose first list had one namespace, `shop`.
    fn after_first_list() -> Builder {
        let mut builder = Builder::default();
        for event in [Event::Init, Event::InitApply(namespace("shop", "dev")), Event::InitDone] {
            builder.apply(event);
        }
        builder
    }

    #[test]
    fn a_list_is_whole_only_at_its_end_and_replaces_what_was_known() {
        let mut builder = after_first_list();
        assert!(builder.is_whole);

        builder.apply(Event::Init);
        builder.apply(Event::InitApply(terminating("bank", "prod")));
        assert!(!builder.is_whole);

        builder.apply(Event::InitDone);
        assert!(builder.is_whole);
        assert_eq!(builder.view.labels.keys().collect::<Vec<_>>(), ["bank"]);
        assert!(builder.view.terminating.contains("bank"));
    }

    #[test]
    fn only_a_new_namespace_other_labels_or_the_start_of_deletion_count_as_a_change() {
        let cases = [
            ("the same again", namespace("shop", "dev"), false),
            ("new", namespace("bank", "dev"), true),
            ("relabelled", namespace("shop", "prod"), true),
            ("terminating", terminating("shop", "dev"), true),
        ];
        check_each(cases, |(_, object, is_change)| {
            let name = object.metadata.name.clone().unwrap();
            let labels = object.metadata.labels.clone().unwrap();
            let mut builder = after_first_list();
            builder.apply(Event::Apply(object));
            assert_eq!(builder.view.changed_at.contains_key(&name), is_change);
            assert_eq!(builder.view.labels[&name], labels);
        });
    }

    #[test]
    fn a_deleted_namespace_leaves_nothing_for_a_namesake_to_inherit() {
        let mut builder = after_first_list();
        builder.apply(Event::Apply(terminating("shop", "dev")));
        assert!(builder.view.terminating.contains("shop"));

        builder.apply(Event::Delete(terminating("shop", "dev")));
        assert_eq!(builder.view, NamespaceView::default());
    }
}
