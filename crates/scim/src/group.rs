//! A group, as the provider describes one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Error, Meta, Result,
    filter::Filter,
    json::{elements, field, parse_body, text},
    operation::{self, Action, Operation},
    resource::GROUP_SCHEMA,
};

const KEPT_ATTRIBUTES: &[&str] = &["displayname", "externalid", "members"];
const MAX_MEMBERS: usize = 100_000;

/// What is kept of a group. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Group {
    /// The name of the group, in the case in which it was sent.
    pub display_name: String,
    /// The provider's own ID for the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    /// The IDs of the users in the group. Nothing here checks that there are such users.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub members: BTreeSet<String>,
}

impl Group {
    /// Reads the body of a POST or a PUT. Nothing of an earlier group is kept, so a PUT with no `members` empties it.
    pub fn parse(body: &[u8]) -> Result<Self> {
        let body = parse_body(body)?;
        Self::default().with_operations(&operation::from_resource(&body, KEPT_ATTRIBUTES)?)
    }

    /// The group after a PATCH. If one operation fails, the whole patch does.
    pub fn patched(&self, body: &[u8]) -> Result<Self> {
        let body = parse_body(body)?;
        self.clone().with_operations(&operation::from_patch(&body, KEPT_ATTRIBUTES)?)
    }

    /// The group as a response has it.
    pub fn to_resource(&self, meta: &Meta) -> Value {
        let mut resource = meta.new_resource("Group", GROUP_SCHEMA, self.external_id.as_deref());
        resource["displayName"] = json!(self.display_name);
        resource["members"] = self
            .members
            .iter()
            .map(|id| json!({ "value": id, "$ref": meta.location_of("User", id) }))
            .collect::<Value>();
        resource
    }

    fn with_operations(mut self, operations: &[Operation]) -> Result<Self> {
        for operation in operations {
            match operation.path.attribute.as_str() {
                "displayname" => self.display_name = operation.required_name("displayName")?,
                "externalid" => self.external_id = operation.optional_text("externalId")?,
                "members" => self.apply_to_members(operation)?,
                _ => {}
            }
        }
        if self.display_name.is_empty() {
            return Err(Error::invalid_value("`displayName` is required"));
        }
        if self.members.len() > MAX_MEMBERS {
            return Err(Error::invalid_value(format!("a group has more than {MAX_MEMBERS} members")));
        }
        Ok(self)
    }

    fn apply_to_members(&mut self, operation: &Operation) -> Result<()> {
        // Only a member's ID is kept, so a change to its `display`, say, changes nothing.
        if operation.path.sub_attribute.as_deref().is_some_and(|name| name != "value") {
            return Ok(());
        }
        match (operation.action, operation.path.filter.as_deref()) {
            (Action::Add, _) => {}
            (Action::Replace | Action::Remove, Some(filter)) => self.remove_matches(filter)?,
            (Action::Replace, None) => self.members.clear(),
            (Action::Remove, None) if operation.value.is_null() => self.members.clear(),
            (Action::Remove, None) => {
                for member in elements(operation.value) {
                    self.members.remove(&member_id(member)?);
                }
            }
        }
        for member in elements(operation.new_value()) {
            self.members.insert(member_id(member)?);
        }
        Ok(())
    }

    /// A filter must name its members by ID. One on `display` would match nobody, and the provider would believe that
    /// the member had been removed.
    fn remove_matches(&mut self, filter: &Filter) -> Result<()> {
        if let Filter::Or(filters) = filter {
            return filters.iter().try_for_each(|filter| self.remove_matches(filter));
        }
        let Some(("value", id)) = filter.as_equality() else {
            return Err(Error::invalid_filter("members can be chosen only by `value eq \"<ID>\"`, joined by `or`"));
        };
        self.members.remove(id);
        Ok(())
    }
}

/// The ID of a member that is written as `{"value": "<ID>"}`, or as the ID alone.
fn member_id(member: &Value) -> Result<String> {
    let id = match member {
        Value::Object(object) => field(object, "value")?.unwrap_or(&Value::Null),
        _ => member,
    };
    text("members.value", id)?.ok_or_else(|| Error::invalid_value("a member must have a user's ID as its `value`"))
}
