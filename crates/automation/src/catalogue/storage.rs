//! Reading and writing the catalogue's rows. Nothing here decides what a caller may read.

use keelward_authority::{
    Error, Permit, Result,
    actions::{ChangeCatalogue, catalogue_key},
};
use keelward_policy::{Item, catalogue::ResourceType, object::PlatformTarget, syntax::Pattern};
use keelward_store::catalogue::Filed;

use super::entry::Entry;
use crate::automation::Automation;

/// Past this many, looking under each costs more than reading everything.
const MOST_FACETS: usize = 200;
/// The most rows that one query reads.
const LARGEST_BATCH: usize = 2000;
/// A search that finds too few matches in one batch reads this many times as many rows in the next.
const BATCH_GROWTH: usize = 4;

/// Which part of a search's matches is wanted.
#[derive(Debug, Clone, Copy)]
pub struct PageRequest<'a> {
    /// The most items to return.
    pub first: usize,
    /// The ID after which to begin. It is empty for the first page.
    pub after: &'a str,
}

/// Some of a search's matches.
#[derive(Debug)]
pub struct Page {
    /// The items, in order of ID.
    pub items: Vec<Entry>,
    /// The ID to go on after, if there are more.
    pub next: Option<String>,
}

/// The items that exist, of those with these keys.
pub(crate) async fn load(automation: &Automation, keys: &[String]) -> Result<Vec<Entry>> {
    let rows = automation.store().items(automation.actor(), keys).await?;
    rows.iter().map(|(_key, body)| decode(body)).collect()
}

/// Writes the entries, and removes the items that the permit says to remove, all in one transaction.
pub(crate) async fn write(automation: &Automation, permit: &Permit<ChangeCatalogue>, entries: &[&Entry]) -> Result<()> {
    let mut rows = Vec::new();
    for entry in entries {
        let body = serde_json::to_string(entry).map_err(Error::internal)?;
        rows.push(Filed { key: entry.key(), body, facets: entry.as_item().facets() });
    }
    Ok(automation.store().file_items(permit, &rows).await?)
}

/// A page of the items that match the search and that `is_wanted` accepts.
///
/// If `wanted_facets` is given, every item that `is_wanted` accepts must have one of them.
pub(crate) async fn scan(
    automation: &Automation,
    of: ResourceType,
    search: &PlatformTarget,
    page: PageRequest<'_>,
    wanted_facets: Option<Vec<String>>,
    is_wanted: impl Fn(&Item) -> bool,
) -> Result<Page> {
    let facets = facets_to_look_under(of, search, wanted_facets);
    let mut items: Vec<Entry> = Vec::new();
    let mut after = catalogue_key(of, page.after);
    // One match more than the page holds shows that there is another page.
    let mut batch_size = page.first.saturating_add(1).min(LARGEST_BATCH);
    loop {
        let rows = automation.store().items_under(automation.actor(), &facets, &after, batch_size).await?;
        let is_last_batch = rows.len() < batch_size;
        for (key, body) in rows {
            after = key;
            let entry = decode(&body)?;
            let item = entry.as_item();
            if !search.matches(&item) || !is_wanted(&item) {
                continue;
            }
            if items.len() == page.first {
                let next = items.last().map(|last| last.id.clone());
                return Ok(Page { items, next });
            }
            items.push(entry);
        }
        if is_last_batch {
            return Ok(Page { items, next: None });
        }
        batch_size = (batch_size * BATCH_GROWTH).min(LARGEST_BATCH);
    }
}

/// Every result has one of the search's facets and one of the wanted ones, so either list will do. The search's is
/// preferred only when it names one item.
fn facets_to_look_under(of: ResourceType, search: &PlatformTarget, wanted_facets: Option<Vec<String>>) -> Vec<String> {
    let names_one_item = search.id.is_some() || search.name.as_ref().and_then(Pattern::exact).is_some();
    let choices = if names_one_item { [search.facets(of), wanted_facets] } else { [wanted_facets, search.facets(of)] };
    for facets in choices.into_iter().flatten() {
        if facets.len() <= MOST_FACETS {
            return facets;
        }
    }
    vec![of.facet()]
}

fn decode(body: &str) -> Result<Entry> {
    serde_json::from_str(body).map_err(Error::internal)
}
