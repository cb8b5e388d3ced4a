//! What identity providers say over SCIM. The structs are stored formats.
//!
//! A SCIM user is the provider's record, under an ID of ours. It is about the person whose address it has, if that is in
//! one of the provider's domains.

use std::collections::BTreeSet;

use jiff::Timestamp;
use keelward_policy::syntax::{Name, Principal};
use keelward_scim::User;
use serde::{Deserialize, Serialize};

/// A provider's record of a user.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScimUser {
    /// The IdentityProvider that made it, and that alone can see it.
    pub provider: Name,
    /// What it said.
    pub user: User,
    /// Whom it is about, if the provider may speak for its address.
    pub person: Option<Principal>,
    /// The IDs of its groups. They are kept here so that one new member does not rewrite a list of thousands.
    pub groups: BTreeSet<String>,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it last changed.
    pub modified_at: Timestamp,
}

/// A provider's record of a group, without its members.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScimGroup {
    /// The IdentityProvider that made it, and that alone can see it.
    pub provider: Name,
    /// Its name.
    pub display_name: String,
    /// The provider's own ID for it.
    pub external_id: Option<String>,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it, or its list of members, last changed.
    pub modified_at: Timestamp,
}

/// What a provider's SCIM records come to for one person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provisioning {
    /// The IdentityProvider.
    pub provider: Name,
    /// False once it has deactivated or deleted them.
    pub is_active: bool,
    /// The teams that their groups map to.
    pub teams: BTreeSet<Name>,
    /// Those of `teams` that their claims had, and have lost since. SCIM may be late in saying so, or have stopped.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub withdrawn: BTreeSet<Name>,
}
