//! One provider's records at one revision, as SCIM shows them.

use std::sync::Arc;

use keelward_authority::{Operation, Records, ScimGroup, ScimUser};
use keelward_policy::syntax::Name;
use keelward_scim::{Error, Group, Meta, Query, Result};
use serde_json::Value;

/// What a request does to one record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Write {
    Create,
    Replace,
    Patch,
    Delete,
}

pub(super) struct Directory<'a> {
    pub records: &'a Records,
    pub provider: &'a Name,
    base_url: String,
}

impl<'a> Directory<'a> {
    pub fn new(operation: &Operation, records: &'a Records, provider: &'a Name) -> Self {
        Self { records, provider, base_url: base_url(operation) }
    }

    /// Oldest first, so that a new one does not shift the pages.
    pub fn users(&self) -> impl Iterator<Item = (&'a String, &'a Arc<ScimUser>)> {
        self.records.scim_users.iter().filter(|(_, user)| user.provider == *self.provider)
    }

    pub fn groups(&self) -> impl Iterator<Item = (&'a String, &'a ScimGroup)> {
        self.records.scim_groups.iter().filter(|(_, group)| group.provider == *self.provider)
    }

    pub fn user(&self, id: &str) -> Result<&'a ScimUser> {
        match self.records.scim_users.get(id) {
            Some(user) if user.provider == *self.provider => Ok(user),
            _ => Err(Error::not_found(format!("there is no user {id:.100}"))),
        }
    }

    pub fn group(&self, id: &str) -> Result<&'a ScimGroup> {
        match self.records.scim_groups.get(id) {
            Some(group) if group.provider == *self.provider => Ok(group),
            _ => Err(Error::not_found(format!("there is no group {id:.100}"))),
        }
    }

    pub fn with_members(&self, id: &str, group: &ScimGroup) -> Group {
        let members = self.users().filter(|(_, user)| user.groups.contains(id)).map(|(id, _)| id.clone()).collect();
        Group { display_name: group.display_name.clone(), external_id: group.external_id.clone(), members }
    }

    pub fn user_resource(&self, id: &str, record: &ScimUser) -> Value {
        let named = |id: &'_ String| self.records.scim_groups.get_key_value(id);
        let groups: Vec<(&str, &str)> = record
            .groups
            .iter()
            .filter_map(named)
            .map(|(id, group)| (id.as_str(), group.display_name.as_str()))
            .collect();
        let meta = Meta { base_url: &self.base_url, id, created: record.created_at, last_modified: record.modified_at };
        record.user.to_resource(&meta, &groups)
    }

    pub fn group_resource(&self, id: &str, record: &ScimGroup) -> Value {
        let meta = Meta { base_url: &self.base_url, id, created: record.created_at, last_modified: record.modified_at };
        self.with_members(id, record).to_resource(&meta)
    }

    /// The users that a query might want. A provider looks each one up by name before it creates it.
    pub fn user_resources(&self, query: &Query) -> impl Iterator<Item = Value> {
        let wanted = query.wanted_value_of("userName");
        let users = self
            .users()
            .filter(move |(_, record)| wanted.is_none_or(|name| is_same_name(name, &record.user.user_name)));
        users.map(|(id, record)| self.user_resource(id, record))
    }

    /// The groups that a query might want.
    pub fn group_resources(&self, query: &Query) -> impl Iterator<Item = Value> {
        let wanted = query.wanted_value_of("displayName");
        let groups =
            self.groups().filter(move |(_, record)| wanted.is_none_or(|name| is_same_name(name, &record.display_name)));
        groups.map(|(id, record)| self.group_resource(id, record))
    }
}

/// Where SCIM is served.
pub(super) fn base_url(operation: &Operation) -> String {
    format!("{}/scim/v2", operation.authority().settings().public_url)
}

/// SCIM compares names without regard to case.
pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}
