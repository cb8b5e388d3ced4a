//! What a caller can ask of the catalogue.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use keelward_authority::{
    Error, Operation, Result,
    actions::{ChangeCatalogue, Look, catalogue_key},
};
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    object::{Key, PlatformTarget, Spec},
    syntax::Pattern,
};

use super::{
    entry::Entry,
    storage::{self, Page, PageRequest},
};
use crate::automation::Automation;

/// The most items that one search returns.
pub(crate) const LARGEST_PAGE: usize = 1000;

/// The items that match, of those that the caller may read.
///
/// Whoever could see nothing, whatever there was, is refused and not shown an empty page.
pub async fn search(
    automation: &Automation,
    operation: &Operation,
    of: ResourceType,
    search: &PlatformTarget,
    page: PageRequest<'_>,
) -> Result<Page> {
    if !of.is_catalogue_item() || !(1..=LARGEST_PAGE).contains(&page.first) {
        let why = format!("a search is for 1 to {LARGEST_PAGE} items of type config, component or check");
        return Err(Error::bad_input(why));
    }
    let state = operation.state()?;
    let facets = state.policy.readable_facets(operation.principal()?, of, Timestamp::now()).map(Vec::from_iter);
    operation.look(&state, Look::CatalogueItems(of))?;
    let is_readable = operation.readable(&state, of)?;
    storage::scan(automation, of, search, page, facets, is_readable).await
}

/// Runs a View's saved search as the caller, who must also be allowed to read the View.
pub async fn view(automation: &Automation, operation: &Operation, key: &Key, page: PageRequest<'_>) -> Result<Page> {
    let state = operation.state()?;
    operation.look(&state, Look::Item(&state.item(key)))?;
    let Spec::View(view) = &state.find_object(key)?.spec else {
        return Err(Error::internal("a View without its spec"));
    };
    let saved_search = view.r#match.clone().unwrap_or_default();
    search(automation, operation, view.r#type, &saved_search, page).await
}

/// The item with this ID or name.
///
/// One that is missing is refused like one that is hidden, unless the caller could have read it by that name.
pub(crate) async fn get(
    automation: &Automation,
    operation: &Operation,
    of: ResourceType,
    reference: &str,
) -> Result<Entry> {
    let found = find(automation, operation, of, reference).await?;
    let item = item_to_decide_on(found.as_ref(), of, reference);
    operation.look(&operation.state()?, Look::Item(&item))?;
    found.ok_or_else(|| not_found(of, reference))
}

/// Creates or replaces every item, or none. It returns how many there were.
pub async fn push(automation: &Automation, operation: &Operation, entries: Vec<Entry>) -> Result<usize> {
    let state = operation.state()?;
    let mut by_key = BTreeMap::new();
    for entry in entries {
        if by_key.insert(entry.key(), entry).is_some() {
            return Err(Error::bad_input("two items have the same type and ID"));
        }
    }

    let keys: Vec<String> = by_key.keys().cloned().collect();
    let mut replaced = HashMap::new();
    for old in storage::load(automation, &keys).await? {
        replaced.insert(old.key(), old.as_item());
    }
    let mut changes = Vec::new();
    for (key, entry) in &by_key {
        changes.push((replaced.remove(key), entry.as_item()));
    }

    let permit = ChangeCatalogue::push(operation, &state, &changes).await?;
    let written: Vec<&Entry> = by_key.values().collect();
    storage::write(automation, &permit, &written).await?;
    Ok(written.len())
}

/// Removes the item with this ID or name. Only a caller who could have removed it is told that it is missing.
pub async fn delete(automation: &Automation, operation: &Operation, of: ResourceType, reference: &str) -> Result<()> {
    let found = find(automation, operation, of, reference).await?;
    let item = item_to_decide_on(found.as_ref(), of, reference);
    let permit = ChangeCatalogue::delete(operation, &operation.state()?, &item).await?;
    if found.is_none() {
        return Err(not_found(of, reference));
    }
    storage::write(automation, &permit, &[]).await
}

/// The item with this ID, or else the only readable one with this name. The caller may have no right to the result.
async fn find(
    automation: &Automation,
    operation: &Operation,
    of: ResourceType,
    reference: &str,
) -> Result<Option<Entry>> {
    if let Some(entry) = storage::load(automation, &[catalogue_key(of, reference)]).await?.pop() {
        return Ok(Some(entry));
    }

    let state = operation.state()?;
    let named = PlatformTarget { name: Some(Pattern::Exact(reference.into())), ..Default::default() };
    let is_readable = operation.readable(&state, of)?;
    let mut page =
        storage::scan(automation, of, &named, PageRequest { first: 1, after: "" }, None, is_readable).await?;
    if page.next.is_some() {
        return Err(Error::bad_input(format!("several of type {of} are named {reference:?}; give the ID")));
    }
    Ok(page.items.pop())
}

/// A missing item is decided on by its name alone.
fn item_to_decide_on(found: Option<&Entry>, of: ResourceType, reference: &str) -> Item {
    match found {
        Some(entry) => entry.as_item(),
        None => Item::named(of, reference),
    }
}

fn not_found(of: ResourceType, reference: &str) -> Error {
    Error::NotFound(format!("there is no {of} {reference:?}"))
}
