//! One pass of one collector.

use std::collections::BTreeMap;

use http::Method;
use jiff::Timestamp;
use keelward_authority::{Error, Operation, Result, actions::ChangeCatalogue};
use keelward_control::relay::Relay;
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    object::{CollectorSpec, Key, Kind, PlatformTarget},
    syntax::Labels,
};
use keelward_store::tasks::Queue;
use tracing::Span;

use super::sources::{MOST_ITEMS, check_result, entries_from_cluster, entries_from_json};
use crate::{
    automation::Automation,
    catalogue::{
        entry::Entry,
        storage::{self, PageRequest},
    },
    connection::call::call,
    notifications::{event::Event, queue::announce},
};

/// A collector, for the length of one operation.
pub(super) struct Collector<'a> {
    automation: &'a Automation,
    key: &'a Key,
    operation: Operation,
}

/// An item that a pass has created or changed.
pub(super) struct ItemChange {
    before: Option<Entry>,
    after: Entry,
}

impl<'a> Collector<'a> {
    /// Begins an operation of the collector. `doing` is its name in the audit log.
    pub fn begin(automation: &'a Automation, key: &'a Key, doing: &str) -> Result<Self> {
        let operation = automation.actor().unattended(key, None, "schedule", doing)?;
        Ok(Self { automation, key, operation })
    }

    pub fn span(&self) -> Span {
        self.operation.span()
    }

    /// Asks the collector's source, makes its items what the source says, and announces a check that starts to fail.
    /// It returns why a Canary's check fails, if it does.
    pub async fn collect(&self, spec: &CollectorSpec) -> Result<Option<String>> {
        // Stored before any item is, so that the items can be found and removed when the collector is deleted.
        let task_name = format!("collector/{}", self.key);
        self.automation.tasks().add(&task_name, Queue::Collectors, Timestamp::now(), self.key).await?;

        let own_tags = spec.tags.clone().unwrap_or_default();
        let mut entries = Vec::new();
        for found in self.ask_source(spec, &own_tags).await? {
            entries.push(self.claim(found, &own_tags)?);
        }
        let check = entries.iter().find(|entry| entry.of == ResourceType::Check);
        let failure = check.and_then(|check| check.data["error"].as_str()).map(String::from);
        for change in self.replace_items(entries).await? {
            if let Some(why) = change.new_failure() {
                announce(self.automation, &Event::check_failed(&change.after, why)).await?;
            }
        }
        Ok(failure)
    }

    /// Makes an item the collector's own, and checks it. The collector's ID goes before the item's, so that a source
    /// cannot name an item of someone else's and so replace it.
    pub fn claim(&self, mut entry: Entry, own_tags: &Labels) -> Result<Entry> {
        let agent = self.operation.actor_name();
        entry.agent = Some(agent.to_string());
        entry.tags.extend(own_tags.clone());
        let mut entry = entry.checked()?;
        entry.id = format!("{agent}/{}", entry.id);
        Ok(entry)
    }

    /// Makes the collector's items these, and returns those that are new or differ.
    pub async fn replace_items(&self, entries: Vec<Entry>) -> Result<Vec<ItemChange>> {
        if entries.len() > MOST_ITEMS {
            return Err(Error::bad_input(format!("a collector yields at most {MOST_ITEMS} items")));
        }
        let mut stored = by_key(self.stored_items().await?);
        let mut changes = Vec::new();
        for (key, after) in by_key(entries) {
            let before = stored.remove(&key);
            if before.as_ref() != Some(&after) {
                changes.push(ItemChange { before, after });
            }
        }
        let removed: Vec<Item> = stored.values().map(Entry::as_item).collect();
        if changes.is_empty() && removed.is_empty() {
            return Ok(changes);
        }

        let changed_entries: Vec<&Entry> = changes.iter().map(|change| &change.after).collect();
        let written: Vec<Item> = changed_entries.iter().map(|entry| entry.as_item()).collect();
        let state = self.operation.state()?;
        let permit = ChangeCatalogue::collect(&self.operation, &state, self.item_type(), &written, &removed).await?;
        storage::write(self.automation, &permit, &changed_entries).await?;
        Ok(changes)
    }

    async fn ask_source(&self, spec: &CollectorSpec, own_tags: &Labels) -> Result<Vec<Entry>> {
        if let Some(wanted) = &spec.kubernetes {
            let relay = Relay::new(self.automation.control(), self.operation.clone(), &wanted.cluster)?;
            return entries_from_cluster(&relay, wanted).await;
        }
        let Some(reference) = &spec.connection else { return Ok(Vec::new()) };
        let connection = self.key.resolve(Kind::Connection, reference);
        let path = spec.path.as_deref().unwrap_or_default();
        let outcome = call(self.automation, &self.operation, &connection, Method::GET, path, None).await;

        if self.key.kind != Kind::Canary {
            return entries_from_json(self.item_type(), outcome?.body, own_tags);
        }
        match outcome {
            Ok(_) => Ok(vec![check_result(self.key, None)]),
            Err(Error::Unavailable(why)) => Ok(vec![check_result(self.key, Some(why))]),
            // A canary that may not ask has learnt nothing about the service.
            Err(error) => Err(error),
        }
    }

    async fn stored_items(&self) -> Result<Vec<Entry>> {
        let own = PlatformTarget { agent: Some(self.operation.actor_name().into_owned()), ..Default::default() };
        let all = PageRequest { first: usize::MAX, after: "" };
        let page = storage::scan(self.automation, self.item_type(), &own, all, None, |_| true).await?;
        Ok(page.items)
    }

    fn item_type(&self) -> ResourceType {
        match self.key.kind {
            Kind::Canary => ResourceType::Check,
            Kind::Topology => ResourceType::Component,
            _ => ResourceType::Config,
        }
    }
}

impl ItemChange {
    /// The error of a check that fails, and that is new or passed the last time.
    pub fn new_failure(&self) -> Option<&str> {
        let was_passing = self.before.as_ref().is_none_or(|before| before.data["passed"] == true);
        if self.after.of != ResourceType::Check || !was_passing {
            return None;
        }
        self.after.data["error"].as_str()
    }
}

fn by_key(entries: Vec<Entry>) -> BTreeMap<String, Entry> {
    entries.into_iter().map(|entry| (entry.key(), entry)).collect()
}
