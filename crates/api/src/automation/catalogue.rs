//! Configs, components and checks. A search shows only what the engine lets its caller read.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Permit, Result};
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    object::{Key, PlatformTarget, Spec},
    syntax::{Labels, Pattern},
};
use keelward_store::{Store, catalogue::Filed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const LARGEST_PAGE: usize = 1000;
const LARGEST_ITEM: usize = 256 << 10;
const LONGEST_FIELD: usize = 700;
const MOST_TAGS: usize = 100;
/// Past this many, looking under each costs more than reading everything.
const MOST_FACETS: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[serde(rename = "type")]
    pub of: ResourceType,
    /// Unique in its type. The default is `[namespace/]name`.
    #[serde(default)]
    pub id: String,
    pub name: String,
    pub namespace: Option<String>,
    pub subtype: Option<String>,
    pub agent: Option<String>,
    #[serde(default)]
    pub tags: Labels,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub data: Value,
}

fn key(of: ResourceType, id: &str) -> String {
    format!("{of}/{id}")
}

impl Entry {
    pub fn parse(value: Value) -> Result<Self> {
        let mut entry: Self = serde_json::from_value(value).map_err(Error::bad_input)?;
        if entry.id.is_empty() {
            entry.id = entry.namespace.iter().chain([&entry.name]).join("/");
        }
        entry.check().map(|()| entry)
    }

    fn check(&self) -> Result<()> {
        let pairs = || self.tags.iter().chain(&self.labels);
        let mut texts = [&self.id, &self.name]
            .into_iter()
            .chain([&self.namespace, &self.subtype, &self.agent].into_iter().flatten())
            .chain(pairs().flat_map(|(key, value)| [key, value]));
        let fault = if !self.of.is_catalogue_item() {
            "its type is not config, component or check".into()
        } else if self.name.is_empty()
            || texts.any(|text| text.len() > LONGEST_FIELD || text.contains(char::is_control))
        {
            format!(
                "it needs a name, and its fields, tags and labels are single lines of at most {LONGEST_FIELD} bytes"
            )
        } else if pairs().count() > MOST_TAGS || self.data.to_string().len() > LARGEST_ITEM {
            format!("it is over the limit of {MOST_TAGS} tags and labels, or {} KiB of data", LARGEST_ITEM >> 10)
        } else {
            return Ok(());
        };
        Err(Error::BadInput(format!(
            "the item {:?} cannot be stored: {fault}",
            &self.name[..self.name.floor_char_boundary(80)]
        )))
    }

    pub fn key(&self) -> String {
        key(self.of, &self.id)
    }

    pub fn as_item(&self) -> Item {
        let Self { of, id, name, namespace, subtype, agent, tags, labels, .. } = self;
        let (namespace, subtype, agent, tags, labels) =
            (namespace.clone(), subtype.clone(), agent.clone(), tags.clone(), labels.clone());
        Item {
            of: *of,
            id: Some(id.clone()),
            name: Some(name.clone()),
            namespace,
            subtype,
            agent,
            tags,
            labels,
            scope: None,
        }
    }
}

fn decode(rows: Vec<(String, String)>) -> Result<Vec<Entry>> {
    rows.iter().map(|(_, body)| serde_json::from_str(body).map_err(Error::internal)).collect()
}

pub(super) async fn write(
    store: &Store,
    entries: impl IntoIterator<Item = &Entry>,
    removed: &[String],
    _: &Permit,
) -> Result<()> {
    let file = |entry: &Entry| {
        Ok(Filed {
            key: entry.key(),
            body: serde_json::to_string(entry).map_err(Error::internal)?,
            facets: entry.as_item().facets(),
        })
    };
    let filed = entries.into_iter().map(file).collect::<Result<Vec<_>>>()?;
    Ok(store.file_items(&filed, removed).await?)
}

pub struct Page {
    pub items: Vec<Entry>,
    pub next: Option<String>,
}

/// The first matches after an ID that `keep` accepts. `facets` says where to look if the search itself does not.
pub(super) async fn scan(
    store: &Store,
    of: ResourceType,
    search: &PlatformTarget,
    facets: Option<Vec<String>>,
    (first, after): (usize, &str),
    keep: impl Fn(&Item) -> bool,
) -> Result<Page> {
    let is_pinpoint = search.id.is_some() || search.name.as_ref().and_then(Pattern::exact).is_some();
    let choices = if is_pinpoint { [search.facets(of), facets] } else { [facets, search.facets(of)] };
    let facets =
        choices.into_iter().flatten().find(|facets| facets.len() <= MOST_FACETS).unwrap_or_else(|| vec![of.facet()]);
    let (mut items, mut after, mut batch) = (Vec::new(), key(of, after), first.saturating_add(1).min(2 * LARGEST_PAGE));
    loop {
        let found = decode(store.items_under(&facets, &after, batch).await?)?;
        let next = found.last().filter(|_| found.len() == batch).map(Entry::key);
        items.extend(
            found
                .into_iter()
                .filter(|entry| Some(entry.as_item()).is_some_and(|item| search.matches(&item) && keep(&item))),
        );
        match next {
            Some(next) if items.len() <= first => (after, batch) = (next, (batch * 4).min(2 * LARGEST_PAGE)),
            _ => break,
        }
    }
    let has_more = items.len() > first;
    items.truncate(first);
    Ok(Page { next: items.last().filter(|_| has_more).map(|last| last.id.clone()), items })
}

/// Whoever could see nothing, whatever there was, is refused and not shown an empty page.
pub async fn search(
    operation: &Operation,
    of: ResourceType,
    search: &PlatformTarget,
    first: usize,
    after: &str,
) -> Result<Page> {
    if !of.is_catalogue_item() || !(1..=LARGEST_PAGE).contains(&first) {
        return Err(Error::bad_input(format!(
            "a search is for 1 to {LARGEST_PAGE} items of type config, component or check"
        )));
    }
    let (state, any) = (operation.authority().state()?, Item::any(of));
    let facets = state.policy.readable_facets(operation.principal()?, of, Timestamp::now()).map(Vec::from_iter);
    let _permit = operation.read(
        &state,
        if facets.as_ref().is_some_and(Vec::is_empty) {
            Ask::item("read", &any)
        } else {
            Ask::own("catalogue/list", of.name())
        },
    )?;
    let may_read = operation.filter(&state, "read", of)?;
    scan(operation.authority().store(), of, search, facets, (first, after), may_read).await
}

pub async fn view(operation: &Operation, key: &Key, first: usize, after: &str) -> Result<Page> {
    let state = operation.authority().state()?;
    let _permit = operation.read(&state, Ask::item("read", &state.item(key)))?;
    let Spec::View(view) = &super::find(&state, key)?.spec else {
        return Err(Error::internal("a View without its spec"));
    };
    search(operation, view.r#type, &view.r#match.clone().unwrap_or_default(), first, after).await
}

/// The item with this ID or else the only one with this name. It is not yet known that the caller may read it.
async fn look_up(operation: &Operation, of: ResourceType, reference: &str) -> Result<Option<Entry>> {
    let store = operation.authority().store();
    if let Some(entry) = decode(store.items(&[key(of, reference)]).await?)?.pop() {
        return Ok(Some(entry));
    }
    let (state, named) = (
        operation.authority().state()?,
        PlatformTarget { name: Some(Pattern::Exact(reference.into())), ..Default::default() },
    );
    match scan(store, of, &named, None, (1, ""), operation.filter(&state, "read", of)?).await? {
        Page { next: Some(_), .. } => {
            Err(Error::bad_input(format!("several of type {of} are named {reference:?}; give the ID")))
        }
        Page { mut items, .. } => Ok(items.pop()),
    }
}

/// One that is missing is refused like one that is hidden, unless the caller could have read it by that name.
pub async fn get(operation: &Operation, of: ResourceType, reference: &str) -> Result<Entry> {
    let entry = look_up(operation, of, reference).await?;
    let item = entry.as_ref().map_or_else(|| Item::named(of, reference), Entry::as_item);
    let _permit = operation.read(&*operation.authority().state()?, Ask::item("read", &item))?;
    entry.ok_or_else(|| Error::NotFound(format!("there is no {of} {reference:?}")))
}

/// Creates or replaces every item, or none.
pub async fn push(operation: &Operation, entries: Vec<Entry>) -> Result<usize> {
    let (state, store, count) = (operation.authority().state()?, operation.authority().store(), entries.len());
    let entries: BTreeMap<_, _> = entries.into_iter().map(|entry| (entry.key(), entry)).collect();
    if entries.len() != count {
        return Err(Error::bad_input("two items have the same type and ID"));
    }
    let old = decode(store.items(&entries.keys().cloned().collect_vec()).await?)?;
    let old: HashMap<_, _> = old.into_iter().map(|entry| (entry.key(), entry.as_item())).collect();
    let mut last = None;
    for (key, entry) in &entries {
        old.get(key).map(|old| operation.judge(&state, Ask::item("update", old))).transpose()?;
        last = Some(
            operation
                .judge(&state, Ask::item(if old.contains_key(key) { "update" } else { "create" }, &entry.as_item()))?,
        );
    }
    let mut judged = last.ok_or_else(|| Error::bad_input("there are no items to push"))?;
    judged.record.reason = format!("{count} items in all");
    write(store, entries.values().collect_vec(), &[], &operation.keep(judged).await?).await.map(|()| count)
}

pub async fn delete(operation: &Operation, of: ResourceType, reference: &str) -> Result<()> {
    let entry = look_up(operation, of, reference).await?;
    let item = entry.as_ref().map_or_else(|| Item::named(of, reference), Entry::as_item);
    let permit = operation.write(&*operation.authority().state()?, Ask::item("delete", &item)).await?;
    let entry = entry.ok_or_else(|| Error::NotFound(format!("there is no {of} {reference:?}")))?;
    write(operation.authority().store(), [], &[entry.key()], &permit).await
}
