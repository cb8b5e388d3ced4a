//! A user, as the provider describes one.

mod email;
mod name;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{email::Email, name::PersonName};
use crate::{
    Error, Meta, Result,
    json::{boolean, parse_body},
    operation::{self, Action, Operation},
    resource::USER_SCHEMA,
};

const KEPT_ATTRIBUTES: &[&str] = &["username", "externalid", "displayname", "name", "emails", "active"];

/// What is kept of a user. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct User {
    /// The name that the user signs in with, in the case in which it was sent.
    pub user_name: String,
    /// The provider's own ID for the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    /// The name to show to people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// The parts of the person's name, if any is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<PersonName>,
    /// The user's e-mail addresses, of which at most one is primary.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub emails: Vec<Email>,
    /// Whether the user may have access.
    pub active: bool,
    /// Whether the provider has removed the `active` attribute and not set it since. Responses then leave it out, as
    /// SCIM requires. This has no bearing on access: [`Self::active`] keeps the value that it had.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_active_removed: bool,
}

impl User {
    /// Reads the body of a POST. The user is active unless the body says otherwise.
    pub fn parse(body: &[u8]) -> Result<Self> {
        Self { active: true, ..Self::default() }.replaced(body)
    }

    /// The user after a PUT. An attribute that the body leaves out is cleared, but for `active`, which keeps its value.
    pub fn replaced(&self, body: &[u8]) -> Result<Self> {
        let body = parse_body(body)?;
        let empty = Self { active: self.active, ..Self::default() };
        empty.with_operations(&operation::from_resource(&body, KEPT_ATTRIBUTES)?)
    }

    /// The user after a PATCH. If one operation fails, the whole patch does.
    pub fn patched(&self, body: &[u8]) -> Result<Self> {
        let body = parse_body(body)?;
        self.clone().with_operations(&operation::from_patch(&body, KEPT_ATTRIBUTES)?)
    }

    /// What the user may sign in under, the likeliest first: the primary e-mail address or else the work one, and then
    /// the user name. Without either address, the first of the others comes last, because it may be a mere alias.
    pub fn addresses(&self) -> Vec<&str> {
        let primary = self.emails.iter().find(|email| email.is_primary());
        let work = self.emails.iter().find(|email| email.is_for_work());
        match (primary.or(work), self.emails.first()) {
            (Some(main), _) => vec![&main.value, &self.user_name],
            (None, Some(other)) => vec![&self.user_name, &other.value],
            (None, None) => vec![&self.user_name],
        }
    }

    /// The user as a response has it. `groups` holds the ID and the display name of each group that the user is in.
    pub fn to_resource(&self, meta: &Meta, groups: &[(&str, &str)]) -> Value {
        let mut resource = meta.new_resource("User", USER_SCHEMA, self.external_id.as_deref());
        resource["userName"] = json!(self.user_name);
        if let Some(display_name) = &self.display_name {
            resource["displayName"] = json!(display_name);
        }
        if let Some(name) = &self.name {
            resource["name"] = json!(name);
        }
        if !self.is_active_removed {
            resource["active"] = json!(self.active);
        }
        resource["emails"] = json!(self.emails);
        resource["groups"] = groups
            .iter()
            .map(|&(id, display)| json!({ "value": id, "display": display, "$ref": meta.location_of("Group", id) }))
            .collect::<Value>();
        resource
    }

    fn with_operations(mut self, operations: &[Operation]) -> Result<Self> {
        for operation in operations {
            match operation.path.attribute.as_str() {
                "username" => self.user_name = operation.required_name("userName")?,
                "externalid" => self.external_id = operation.optional_text("externalId")?,
                "displayname" => self.display_name = operation.optional_text("displayName")?,
                "name" => self.name = name::apply(self.name.take().unwrap_or_default(), operation)?,
                "emails" => email::apply(&mut self.emails, operation)?,
                "active" => self.apply_to_active(operation)?,
                _ => {}
            }
        }
        // This waits until the end because one operation may set an address's `primary` and a later one its `value`.
        self.emails.retain(|email| !email.value.is_empty());
        if self.user_name.is_empty() {
            return Err(Error::invalid_value("`userName` is required"));
        }
        Ok(self)
    }

    fn apply_to_active(&mut self, operation: &Operation) -> Result<()> {
        operation.expect_whole_attribute("active")?;
        if operation.action == Action::Remove {
            self.is_active_removed = true;
            return Ok(());
        }
        self.active = boolean("active", operation.value)?;
        self.is_active_removed = false;
        Ok(())
    }
}
