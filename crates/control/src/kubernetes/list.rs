//! Listing across several kinds, and across the namespaces that the caller may see, one page at a time.

use std::collections::{BTreeSet, VecDeque};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use keelward_authority::{DataAction, Error, Result, Right, actions::Relayed};
use keelward_kubernetes::collection::Collection;
use keelward_policy::Kubernetes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    read::masked_if_secret,
    table::{Form, TableReader},
};
use crate::relay::{Coverage, Relay, attributes_of, encode_query, json_and_warnings, request};

/// The most items in one page.
pub const LARGEST_PAGE: usize = 500;

/// Part of a list.
pub struct Page {
    /// Each object, after its collection's plural.
    pub items: Vec<(String, Value)>,
    /// The cursor for the next page, unless this is the last.
    pub next: Option<String>,
    /// What the list leaves out, and whatever else the gateway or the cluster warned of.
    pub warnings: BTreeSet<String>,
}

/// One request's worth of a listing: a collection, by its index, in one namespace or in all.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    collection: usize,
    namespace: Option<String>,
}

/// Where a listing stopped: in which collection and namespace, and the cluster's own token for the rest.
#[derive(Default, Serialize, Deserialize)]
struct Cursor(usize, Option<String>, String);

impl Cursor {
    fn decode(text: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()
    }

    fn encode(&self) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).map_err(Error::internal)?))
    }
}

/// A list of objects of any kind.
#[derive(Deserialize)]
struct List {
    metadata: ListMeta,
    items: Option<Vec<Value>>,
    /// A table's columns and rows.
    #[serde(flatten)]
    rest: Value,
}

impl Relay {
    /// A page of what the caller may see of these collections. If that is nothing at all, it is a refusal.
    pub async fn list(
        &self,
        collections: &[Collection],
        namespace: Option<&str>,
        first: usize,
        after: Option<&str>,
    ) -> Result<Page> {
        if !(1..=LARGEST_PAGE).contains(&first) {
            return Err(Error::bad_input(format!("a page has 1 to {LARGEST_PAGE} items")));
        }
        let Cursor(collection, stopped_in, mut token) = match after {
            Some(text) => Cursor::decode(text).ok_or_else(|| Error::bad_input("that is not a cursor"))?,
            None => Cursor::default(),
        };
        let start = Source { collection, namespace: stopped_in };
        let (mut sources, mut warnings) = self.sources(collections, namespace).await?;
        sources.retain(|source| *source >= start);
        // The caller's rights may have changed since the last page, and a token is good only where it came from.
        if sources.front() != Some(&start) {
            token.clear();
        }

        let mut items = Vec::new();
        while items.len() < first
            && let Some(source) = sources.front()
        {
            let of = &collections[source.collection];
            let (list, warned) = self.fetch_page(of, source.namespace.as_deref(), first - items.len(), &token).await?;
            warnings.extend(warned);
            for item in list.items.unwrap_or_default() {
                items.push((of.plural.clone(), masked_if_secret(of, item)?));
            }
            token = list.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                sources.pop_front();
            }
        }
        let next = match sources.pop_front() {
            Some(Source { collection, namespace }) => Some(Cursor(collection, namespace, token).encode()?),
            None => None,
        };
        Ok(Page { items, next, warnings })
    }

    /// Everywhere that the caller may list, in order, and a warning for each collection that this covers only in part.
    /// If that is nowhere, it is where they asked, which will refuse.
    async fn sources(
        &self,
        collections: &[Collection],
        namespace: Option<&str>,
    ) -> Result<(VecDeque<Source>, BTreeSet<String>)> {
        let mut sources = VecDeque::new();
        let mut warnings = BTreeSet::new();
        for (collection, of) in collections.iter().enumerate() {
            let request = request(Method::GET, &of.path(namespace, None)?, &[])?;
            let routed = self.route(attributes_of(&request)?).await?;
            let may_list = |place: Kubernetes| {
                if routed.reveals_secrets() && self.is_withheld(place) {
                    return false;
                }
                let allows = |right| self.operation().allows(self.state(), right);
                allows(routed.right_at(place))
                    || (routed.reveals_secrets() && allows(Right::Data(DataAction::ReadSecretMetadata, place)))
            };
            let coverage = if of.namespaced {
                self.coverage(&of.plural, namespace, may_list).await?
            } else {
                Coverage::whole(None)
            };
            sources.extend(coverage.places.into_iter().map(|namespace| Source { collection, namespace }));
            warnings.extend(coverage.warning);
        }
        if sources.is_empty() {
            sources.push_back(Source { collection: 0, namespace: namespace.map(Into::into) });
        }
        Ok((sources, warnings))
    }

    async fn fetch_page(
        &self,
        of: &Collection,
        namespace: Option<&str>,
        limit: usize,
        token: &str,
    ) -> Result<(List, Vec<String>)> {
        let form = Form::of(of);
        let limit = limit.to_string();
        let query = [&[("limit", limit.as_str()), ("continue", token)], form.parameters].concat();
        let permit = if of.plural == "namespaces" {
            Relayed::own_namespaces(self.operation(), self.state(), self.cluster(), &encode_query(&query))?
        } else {
            self.permit_without_values(&request(Method::GET, &of.path(namespace, None)?, &query)?).await?
        };
        let response = self.send_accepting(&permit, form.media_type).await?;
        let (mut list, warnings): (List, _) = json_and_warnings(response).await?;
        if form.is_table {
            list.items = Some(TableReader::default().objects_in(list.rest.take())?);
        }
        Ok((list, warnings))
    }
}
