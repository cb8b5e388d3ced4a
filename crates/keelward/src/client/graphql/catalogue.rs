//! The catalogue of configs, components and checks.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{
    scalars::{Count, Json, StringMap},
    schema,
};
use crate::client::Client;

/// One page of a search's results.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CataloguePage {
    /// What to pass as `after` for the next page. The last page has none.
    pub next: Option<String>,
    /// The items, in order of ID.
    pub items: Vec<CatalogueItem>,
}

/// A config, a component or a check.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CatalogueItem {
    /// `config`, `component` or `check`.
    #[cynic(rename = "type")]
    #[serde(rename = "type")]
    pub item_type: String,
    /// Identifies it among the items of its type.
    pub id: String,
    /// Its name, which need not be unique.
    pub name: String,
    /// The namespace that it belongs to.
    pub namespace: Option<String>,
    /// What sort of config, component or check it is.
    pub subtype: Option<String>,
    /// The agent that reported it.
    pub agent: Option<String>,
    /// What a tag selector is matched against.
    pub tags: StringMap,
    /// What a label selector is matched against.
    pub labels: StringMap,
    /// Its content, in whatever shape it was pushed.
    pub data: Option<Json>,
}

/// What to search for. An item must match every field that is set.
#[derive(cynic::InputObject)]
pub struct CatalogueSearch {
    /// An exact name, or a prefix followed by `*`.
    pub name: Option<String>,
    /// The item's namespace.
    pub namespace: Option<String>,
    /// The agent that reported the item.
    pub agent: Option<String>,
    /// The subtypes to accept. An empty list accepts all.
    pub types: Vec<String>,
    /// A selector for the item's tags, such as `env=prod`.
    pub tag_selector: Option<String>,
    /// A selector for the item's labels.
    pub label_selector: Option<String>,
}

#[derive(cynic::QueryVariables)]
struct SearchVariables<'a> {
    item_type: &'a str,
    search: &'a CatalogueSearch,
    first: Count,
    after: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "SearchVariables")]
struct CatalogueQuery {
    #[arguments(type: $item_type, search: $search, first: $first, after: $after)]
    catalogue: CataloguePage,
}

#[derive(cynic::QueryVariables)]
struct ViewVariables<'a> {
    name: &'a str,
    first: Count,
    after: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ViewVariables")]
struct ViewQuery {
    #[arguments(name: $name, first: $first, after: $after)]
    view: CataloguePage,
}

#[derive(cynic::QueryVariables)]
struct PushVariables {
    items: Vec<Json>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "PushVariables")]
struct PushMutation {
    #[arguments(items: $items)]
    push_catalogue: Count,
}

#[derive(cynic::QueryVariables)]
struct ItemVariables<'a> {
    item_type: &'a str,
    id: &'a str,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ItemVariables")]
struct DeleteItemMutation {
    #[arguments(type: $item_type, id: $id)]
    delete_catalogue_item: bool,
}

impl Client {
    /// Lists up to `first` of the matching items that the caller may read.
    pub async fn search_catalogue(
        &self,
        item_type: &str,
        search: &CatalogueSearch,
        first: Count,
        after: Option<&str>,
    ) -> Result<CataloguePage> {
        let answer: CatalogueQuery = self.query(SearchVariables { item_type, search, first, after }).await?;
        Ok(answer.catalogue)
    }

    /// Runs the search that a View has saved, as the caller.
    pub async fn run_view(&self, name: &str, first: Count, after: Option<&str>) -> Result<CataloguePage> {
        let answer: ViewQuery = self.query(ViewVariables { name, first, after }).await?;
        Ok(answer.view)
    }

    /// Creates or replaces all of the items or none of them, and returns how many there were.
    pub async fn push_catalogue(&self, items: &[Value]) -> Result<Count> {
        let variables = PushVariables { items: items.iter().cloned().map(Json).collect() };
        let answer: PushMutation = self.mutate(variables).await?;
        Ok(answer.push_catalogue)
    }

    /// Removes one item.
    pub async fn delete_catalogue_item(&self, item_type: &str, id: &str) -> Result<bool> {
        let answer: DeleteItemMutation = self.mutate(ItemVariables { item_type, id }).await?;
        Ok(answer.delete_catalogue_item)
    }
}
