//! One item of the catalogue, and the limits on it.

use keelward_authority::{Error, Result, actions::catalogue_key};
use keelward_policy::{Item, catalogue::ResourceType, syntax::Labels};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LARGEST_DATA: usize = 256 << 10;
const LONGEST_FIELD: usize = 700;
const MOST_TAGS_AND_LABELS: usize = 100;
const LONGEST_NAME_IN_ERROR: usize = 80;

/// A config, a component or a check. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Which of the three it is.
    #[serde(rename = "type")]
    pub of: ResourceType,
    /// No other item of its type has it. The default is `name`, or `namespace/name`.
    #[serde(default)]
    pub id: String,
    /// Its name, which other items may share.
    pub name: String,
    /// Its namespace, if it has one.
    pub namespace: Option<String>,
    /// What sort of thing it stands for, such as `Postgres`.
    pub subtype: Option<String>,
    /// Who reported it. A collector puts its own ID here.
    pub agent: Option<String>,
    /// What a `tagSelector` is matched against.
    #[serde(default)]
    pub tags: Labels,
    /// What a `labelSelector` is matched against.
    #[serde(default)]
    pub labels: Labels,
    /// Anything else about it. No rule looks at this.
    #[serde(default)]
    pub data: Value,
}

/// Checks that an item could be pushed to the catalogue, without asking a server.
pub fn check_catalogue_item(item: Value) -> Result<()> {
    Entry::parse(item)?;
    Ok(())
}

impl Entry {
    /// Reads an item as a caller writes it, and checks it.
    pub fn parse(value: Value) -> Result<Self> {
        let entry: Self = serde_json::from_value(value).map_err(Error::bad_input)?;
        entry.checked()
    }

    /// The key under which it is stored: `type/id`.
    pub fn key(&self) -> String {
        catalogue_key(self.of, &self.id)
    }

    /// The item as the resource of an action.
    pub fn as_item(&self) -> Item {
        Item {
            of: self.of,
            id: Some(self.id.clone()),
            name: Some(self.name.clone()),
            namespace: self.namespace.clone(),
            subtype: self.subtype.clone(),
            agent: self.agent.clone(),
            tags: self.tags.clone(),
            labels: self.labels.clone(),
            scope: None,
        }
    }

    /// Gives it the default ID if it has none, and checks that it is within the limits.
    pub(crate) fn checked(mut self) -> Result<Self> {
        if self.id.is_empty() {
            self.id = match &self.namespace {
                Some(namespace) => format!("{namespace}/{}", self.name),
                None => self.name.clone(),
            };
        }
        if let Some(fault) = self.fault() {
            let name = &self.name[..self.name.floor_char_boundary(LONGEST_NAME_IN_ERROR)];
            return Err(Error::BadInput(format!("the item {name:?} cannot be stored: {fault}")));
        }
        Ok(self)
    }

    fn fault(&self) -> Option<String> {
        if !self.of.is_catalogue_item() {
            return Some("its type is not config, component or check".into());
        }
        if self.name.is_empty() || !self.texts().into_iter().all(is_short_line) {
            return Some(format!(
                "it needs a name, and its fields, tags and labels are single lines of at most {LONGEST_FIELD} bytes"
            ));
        }
        if self.tags.len() + self.labels.len() > MOST_TAGS_AND_LABELS || self.data.to_string().len() > LARGEST_DATA {
            return Some(format!(
                "it is over the limit of {MOST_TAGS_AND_LABELS} tags and labels, or {} KiB of data",
                LARGEST_DATA >> 10
            ));
        }
        None
    }

    /// Every string outside `data`.
    fn texts(&self) -> Vec<&str> {
        let mut texts = vec![self.id.as_str(), self.name.as_str()];
        texts.extend(self.namespace.as_deref());
        texts.extend(self.subtype.as_deref());
        texts.extend(self.agent.as_deref());
        for (key, value) in self.tags.iter().chain(&self.labels) {
            texts.push(key);
            texts.push(value);
        }
        texts
    }
}

fn is_short_line(text: &str) -> bool {
    text.len() <= LONGEST_FIELD && !text.contains(char::is_control)
}
