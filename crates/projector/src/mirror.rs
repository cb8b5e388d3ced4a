//! What the cluster holds of ours, from watches and from the answers to our own writes.

use std::collections::{BTreeSet, HashMap, HashSet};

use futures::{StreamExt, stream::SelectAll};
use keelward_fleet::{Failure, Reader};
use keelward_kubernetes::{
    installation::{administer_binding, is_installed},
    rbac::{
        Found, Kind,
        expiry::{deadlines_in, mark_on},
    },
};
use keelward_policy::rbac::{Id, MANAGED_BY, Plan, Rbac, Step};
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{goal::Marks, interning::RULES};

/// Names one object. A role and a binding may have the same ID.
type Key = (Kind, Id);

/// A copy of the RBAC objects that have Keelward's label, without those of the installation itself.
#[derive(Default)]
pub(crate) struct Mirror {
    contents: Mutex<Contents>,
    changed: Notify,
}

/// How the mirror differed from a goal, at one moment.
#[derive(Default)]
pub(crate) struct Comparison {
    /// The writes that lead to the goal. There is no plan until the cluster has been listed once.
    pub plan: Option<Plan>,
    /// Whether the watches are running. If not, the plan starts from what was last seen.
    pub is_live: bool,
}

impl Mirror {
    /// Keeps the mirror current until a watch fails.
    pub async fn follow(&self, reader: &Reader) -> Failure {
        let selector = format!("{}={}", MANAGED_BY.0, MANAGED_BY.1);
        let mut events = SelectAll::new();
        for kind in Kind::ALL {
            let watch = reader.watch_rbac(kind, &selector);
            events.push(watch.map(move |event| (kind, event)).boxed());
        }
        self.contents.lock().watches_started();
        while let Some((kind, event)) = events.next().await {
            let is_news = match event {
                Ok(event) => self.contents.lock().apply_event(kind, event),
                Err(failure) => return failure,
            };
            if is_news {
                self.changed.notify_one();
            }
        }
        Failure::Unreachable("the watches ended".into())
    }

    /// Says that the mirror is not being kept current any more.
    pub fn watches_stopped(&self) {
        self.contents.lock().is_live = false;
    }

    /// Returns when a watch has brought news.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Compares the mirror with what the cluster should hold.
    pub fn compare_with(&self, wanted: &Rbac, marks: &Marks) -> Comparison {
        let contents = self.contents.lock();
        let plan = if contents.is_known { Some(contents.plan_for(wanted, marks)) } else { None };
        Comparison { plan, is_live: contents.is_live }
    }

    /// Whether the installation lets Keelward administer the cluster, once its bindings have been listed.
    pub fn can_administer(&self) -> Option<bool> {
        self.contents.lock().can_administer
    }

    /// Takes in the cluster's answer to a write of ours.
    pub fn wrote(&self, kind: Kind, object: &Found) {
        self.contents.lock().observe(kind, object);
    }

    /// Takes in a deletion of ours.
    pub fn deleted(&self, kind: Kind, id: &Id) {
        self.contents.lock().note_own_deletion(kind, id);
    }
}

#[derive(Default)]
struct Contents {
    rbac: Rbac,
    marks: Marks,
    /// Whether all four kinds have been listed, now or before the connection was lost.
    is_known: bool,
    /// Whether the watches are running, and have each been through their list.
    is_live: bool,
    /// Whether the installer's binding to `cluster-admin` is there. It is no part of `rbac`.
    can_administer: Option<bool>,
    /// A watch lags our own writes, so each object's version says which word on it is the latest.
    versions: HashMap<Key, u64>,
    /// Objects that we have deleted and that the watch has not yet reported gone.
    deleted_by_us: HashSet<Key>,
    /// The lists that are under way.
    listings: HashMap<Kind, Listing>,
    /// The kinds that have been listed since the watches started.
    listed_kinds: HashSet<Kind>,
}

/// A list of one kind that is under way.
#[derive(Default)]
struct Listing {
    /// What it has held so far.
    ids: HashSet<Id>,
    /// The versions that were known when it began.
    versions_before: HashMap<Key, u64>,
}

impl Contents {
    /// A binding that loses no subject is still written if one of them has gained, lost or moved its deadline.
    fn plan_for(&self, wanted: &Rbac, marks: &Marks) -> Plan {
        let mut plan = Plan::without_interruption(&self.rbac, wanted);
        let marked: BTreeSet<&Id> = self.marks.keys().chain(marks.keys()).collect();
        for id in marked {
            let (old_mark, new_mark) = (self.marks.get(id), marks.get(id));
            let (Some(present), Some(bound)) = (self.rbac.bindings.get(id), wanted.bindings.get(id)) else { continue };
            if old_mark == new_mark || present.role != bound.role || !present.subjects.is_subset(&bound.subjects) {
                continue;
            }
            let deadlines = |mark: Option<&String>| deadlines_in(mark.map_or("", String::as_str), &present.subjects);
            let new_deadlines = deadlines(new_mark);
            let step = Step::Binding(id.clone(), Some(present.clone()));
            if !new_deadlines.is_empty() && new_deadlines != deadlines(old_mark) {
                // A deadline takes something away, so it must not wait behind grants, or be dropped with them.
                if !plan.revocations.iter().any(|step| matches!(step, Step::Binding(other, _) if other == id)) {
                    plan.revocations.push(step);
                }
            } else if present == bound {
                plan.grants.push(step);
            }
        }
        plan
    }

    fn watches_started(&mut self) {
        // A cluster that was restored from a backup counts its versions anew.
        for version in self.versions.values_mut() {
            *version = 0;
        }
        self.listings.clear();
        self.listed_kinds.clear();
    }

    /// Returns whether the event was news.
    fn apply_event(&mut self, kind: Kind, event: Event<Found>) -> bool {
        let is_administering = |object: &Found| kind == Kind::ClusterRoleBinding && object.id() == administer_binding();
        match event {
            Event::Apply(object) if is_administering(&object) => self.can_administer.replace(true) != Some(true),
            Event::Delete(object) if is_administering(&object) => self.can_administer.replace(false) != Some(false),
            Event::Init => {
                let listing = Listing { ids: HashSet::new(), versions_before: self.versions.clone() };
                // A list that was cut short may have changed the mirror.
                self.listings.insert(kind, listing).is_some()
            }
            Event::InitApply(object) => {
                self.listings.entry(kind).or_default().ids.insert(object.id());
                self.observe(kind, &object)
            }
            Event::InitDone => {
                self.finish_listing(kind);
                true
            }
            Event::Apply(object) => self.observe(kind, &object),
            Event::Delete(object) => self.observe_deletion(kind, &object),
        }
    }

    /// Forgets what the list does not hold, unless we wrote it after the list began.
    fn finish_listing(&mut self, kind: Kind) {
        let listing = self.listings.remove(&kind).unwrap_or_default();
        if kind == Kind::ClusterRoleBinding {
            self.can_administer = Some(listing.ids.contains(&administer_binding()));
        }
        for (key, version_before) in listing.versions_before {
            let is_missing = key.0 == kind && !listing.ids.contains(&key.1);
            if is_missing && self.versions.get(&key) == Some(&version_before) {
                self.forget(&key);
            }
        }
        self.listed_kinds.insert(kind);
        self.is_live = self.listed_kinds.len() == Kind::ALL.len();
        self.is_known |= self.is_live;
    }

    /// Whether an object is a part of the installation, or is no later than what is known of it.
    fn ignores(&self, key: &Key, version: u64) -> bool {
        is_installed(&key.1) || self.versions.get(key).is_some_and(|known| *known >= version)
    }

    /// Returns whether the object was news.
    fn observe(&mut self, kind: Kind, object: &Found) -> bool {
        let key = (kind, object.id());
        if self.ignores(&key, object.version()) {
            return false;
        }
        self.deleted_by_us.remove(&key);
        self.versions.insert(key, object.version());
        if !kind.is_role() {
            match mark_on(&object.metadata) {
                Some(mark) => self.marks.insert(object.id(), mark.into()),
                None => self.marks.remove(&object.id()),
            };
        }
        let step = match object.to_step(kind) {
            Step::Role(id, Some(rules)) => Step::Role(id, Some(RULES.share(rules))),
            other => other,
        };
        self.rbac.apply(step);
        true
    }

    /// Returns whether the deletion was news.
    fn observe_deletion(&mut self, kind: Kind, object: &Found) -> bool {
        let key = (kind, object.id());
        if self.ignores(&key, object.version()) {
            return false;
        }
        let was_by_us = self.deleted_by_us.contains(&key);
        self.forget(&key);
        !was_by_us
    }

    /// The object's version is kept until the watch reports it gone, so that a late event does not bring it back.
    fn note_own_deletion(&mut self, kind: Kind, id: &Id) {
        let key = (kind, id.clone());
        self.rbac.apply(removal(&key));
        if self.versions.contains_key(&key) {
            self.deleted_by_us.insert(key);
        }
    }

    fn forget(&mut self, key: &Key) {
        self.versions.remove(key);
        self.deleted_by_us.remove(key);
        if !key.0.is_role() {
            self.marks.remove(&key.1);
        }
        self.rbac.apply(removal(key));
    }
}

fn removal((kind, id): &Key) -> Step {
    if kind.is_role() { Step::Role(id.clone(), None) } else { Step::Binding(id.clone(), None) }
}

#[cfg(test)]
mod tests {
    use keelward_kubernetes::rbac::{expiry::mark_for, render};

    use super::*;
    use crate::fixtures::{binding, id, rbac, role, user};

    /// A Role, as the cluster gives it.
    fn found(name: &str, verb: &str, version: u64) -> Found {
        let mut found: Found = serde_json::from_value(render(&role(name, &[verb])).unwrap()).unwrap();
        found.metadata.resource_version = Some(version.to_string());
        found
    }

    fn list(contents: &mut Contents, kind: Kind, objects: Vec<Found>) {
        contents.apply_event(kind, Event::Init);
        for object in objects {
            contents.apply_event(kind, Event::InitApply(object));
        }
        contents.apply_event(kind, Event::InitDone);
    }

    #[test]
    fn there_is_no_plan_until_every_kind_is_listed_and_one_remains_through_an_outage() {
        let mirror = Mirror::default();
        for kind in Kind::ALL {
            assert!(mirror.compare_with(&Rbac::default(), &Marks::new()).plan.is_none());
            list(&mut mirror.contents.lock(), kind, Vec::new());
        }
        assert!(mirror.compare_with(&Rbac::default(), &Marks::new()).is_live);

        mirror.watches_stopped();
        mirror.contents.lock().watches_started();
        list(&mut mirror.contents.lock(), Kind::Role, Vec::new());
        let comparison = mirror.compare_with(&Rbac::default(), &Marks::new());
        assert!(comparison.plan.is_some());
        assert!(!comparison.is_live);
    }

    #[test]
    fn a_new_deadline_is_written_with_the_revocations_even_if_the_binding_gains_a_subject() {
        let bound = |users: &[&str]| binding("a/b", "r", users);
        let contents = Contents { rbac: rbac([bound(&["ana"])]), ..Default::default() };
        let cases = [
            (vec!["ana"], "ana", vec![bound(&["ana"])], vec![]),
            (vec!["ana", "ben"], "ana", vec![bound(&["ana"])], vec![bound(&["ana", "ben"])]),
            (vec!["ana", "ben"], "ben", vec![], vec![bound(&["ana", "ben"])]),
        ];
        keelward_lab::check_each(cases, |(users, expiring, revocations, grants)| {
            let marks = [(id("a/b"), mark_for(&[(user(expiring), jiff::Timestamp::UNIX_EPOCH)].into()))].into();
            let plan = contents.plan_for(&rbac([bound(&users)]), &marks);
            assert_eq!((plan.revocations, plan.grants), (revocations, grants));
        });
    }

    #[test]
    fn a_late_event_does_not_undo_our_write_and_a_later_edit_is_news() {
        let mut contents = Contents::default();
        contents.observe(Kind::Role, &found("a/r", "get", 10));
        assert!(!contents.apply_event(Kind::Role, Event::Apply(found("a/r", "list", 9))));
        assert!(!contents.apply_event(Kind::Role, Event::Delete(found("a/r", "list", 9))));
        assert_eq!(contents.rbac, rbac([role("a/r", &["get"])]));

        assert!(contents.apply_event(Kind::Role, Event::Apply(found("a/r", "delete", 11))));
        assert_eq!(contents.rbac, rbac([role("a/r", &["delete"])]));
    }

    #[test]
    fn our_own_deletion_stays_and_only_another_deletion_is_news() {
        let mut contents = Contents::default();
        contents.observe(Kind::Role, &found("a/ours", "get", 1));
        contents.observe(Kind::Role, &found("a/theirs", "get", 2));
        contents.note_own_deletion(Kind::Role, &id("a/ours"));
        assert!(!contents.apply_event(Kind::Role, Event::Apply(found("a/ours", "get", 1))));
        assert_eq!(contents.rbac, rbac([role("a/theirs", &["get"])]));

        assert!(!contents.apply_event(Kind::Role, Event::Delete(found("a/ours", "get", 3))));
        assert!(contents.apply_event(Kind::Role, Event::Delete(found("a/theirs", "get", 4))));
        assert!(contents.rbac.is_empty());
    }

    #[test]
    fn a_list_drops_what_it_lacks_unless_we_wrote_that_meanwhile() {
        let mut contents = Contents::default();
        for name in ["a/listed", "a/gone", "a/rewritten"] {
            contents.observe(Kind::Role, &found(name, "get", 1));
        }
        contents.observe(Kind::ClusterRole, &found("another-kind", "get", 1));

        contents.apply_event(Kind::Role, Event::Init);
        contents.observe(Kind::Role, &found("a/rewritten", "get", 2));
        contents.observe(Kind::Role, &found("a/new", "get", 3));
        contents.apply_event(Kind::Role, Event::InitApply(found("a/listed", "get", 1)));
        contents.apply_event(Kind::Role, Event::InitDone);

        let kept = ["a/listed", "a/rewritten", "a/new", "another-kind"];
        assert_eq!(contents.rbac, rbac(kept.map(|name| role(name, &["get"]))));
    }

    #[test]
    fn a_restored_cluster_is_believed_though_its_versions_are_lower() {
        let mut contents = Contents::default();
        contents.observe(Kind::Role, &found("a/r", "get", 900));
        contents.watches_started();
        list(&mut contents, Kind::Role, vec![found("a/r", "delete", 5)]);
        assert_eq!(contents.rbac, rbac([role("a/r", &["delete"])]));
    }

    #[test]
    fn the_installation_is_left_out_and_a_namesake_elsewhere_is_not() {
        let mut contents = Contents::default();
        assert!(!contents.observe(Kind::ClusterRole, &found("keelward-projector", "get", 1)));
        assert!(contents.observe(Kind::Role, &found("a/keelward-projector", "get", 1)));
        assert_eq!(contents.rbac, rbac([role("a/keelward-projector", &["get"])]));
    }
}
