//! Changing configs, components and checks.

use std::collections::BTreeSet;

use keelward_policy::{Item, catalogue::ResourceType};

use crate::{
    Error, Operation, Permit, Result, Right, Snapshot, Verb,
    judge::{Entry, Judge},
};

/// The key under which a catalogue item is stored.
pub fn catalogue_key(of: ResourceType, id: &str) -> String {
    format!("{of}/{id}")
}

fn key_of(item: &Item) -> String {
    catalogue_key(item.of, item.id.as_deref().unwrap_or_default())
}

/// To write some catalogue items and remove others.
#[derive(Default)]
pub struct ChangeCatalogue {
    /// The keys of the items that may be written.
    pub written: BTreeSet<String>,
    /// The keys of the items to remove.
    pub removed: BTreeSet<String>,
}

impl ChangeCatalogue {
    /// Takes `create` on each new item, and `update` on each other both as it is and as it will be. An item comes
    /// after what it replaces, if anything.
    pub async fn push(operation: &Operation, state: &Snapshot, items: &[(Option<Item>, Item)]) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let mut last = None;
        for (old, new) in items {
            let mut verb = Verb::Create;
            if let Some(old) = old {
                let _recorded_with_the_last = judge.by_policy(Right::Item(Verb::Update, old))?;
                verb = Verb::Update;
            }
            last = Some(judge.by_policy(Right::Item(verb, new))?);
        }
        let mut allowance = last.ok_or_else(|| Error::bad_input("there are no items to push"))?;
        allowance.record.reason = format!("{} items in all", items.len());
        let written = items.iter().map(|(_, new)| key_of(new)).collect();
        judge.permit_after_durable_record(allowance, Self { written, ..Self::default() }).await
    }

    /// Takes `delete` on the item.
    pub async fn delete(operation: &Operation, state: &Snapshot, item: &Item) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.by_policy(Right::Item(Verb::Delete, item))?;
        judge.permit_after_durable_record(allowance, Self { removed: [key_of(item)].into(), ..Self::default() }).await
    }

    /// For a collector, which needs no right to the items that have it as their `agent`.
    pub async fn collect(
        operation: &Operation,
        state: &Snapshot,
        of: ResourceType,
        written: &[Item],
        removed: &[Item],
    ) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let entry = Entry::new("catalogue/collect").named(of.name());
        let collector = judge.principal()?.as_str();
        if written.iter().chain(removed).any(|item| item.agent.as_deref() != Some(collector)) {
            return Err(judge.refuse(entry, "a collector changes only its own items"));
        }
        let action =
            Self { written: written.iter().map(key_of).collect(), removed: removed.iter().map(key_of).collect() };
        judge.permit_after_durable_record(judge.by_rule(entry)?, action).await
    }
}
