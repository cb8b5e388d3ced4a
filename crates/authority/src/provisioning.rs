//! What a provider's SCIM records mean for people: whom each is about, and which teams its groups map to.

use std::collections::BTreeSet;

use keelward_policy::{
    object::{IdentityProviderSpec, Kind, TeamMapping},
    syntax::{Name, Principal},
};
use keelward_scim::User;
use uuid::Uuid;

use crate::{Provisioning, Records, Result, ScimGroup, ScimUser};

const SCIM_PREFIX: &str = "service:scim.";

/// Who holds the tokens with which a provider calls SCIM.
pub fn scim_principal(provider: &Name) -> Result<Principal> {
    Ok(format!("{SCIM_PREFIX}{provider}").parse()?)
}

impl ScimGroup {
    /// Whether a mapping names the group. An ID, as Entra ID's tokens have, is never taken for a name: whoever can name
    /// a group could otherwise pass it off as another.
    fn is_named_by(&self, mapping: &TeamMapping) -> bool {
        if !reads_groups(mapping.claim.as_deref()) {
            return false;
        }
        self.external_id.as_ref() == Some(&mapping.value)
            || (self.display_name == mapping.value && Uuid::try_parse(&mapping.value).is_err())
    }
}

fn reads_groups(claim: Option<&str>) -> bool {
    claim.is_none_or(|claim| claim == "groups")
}

impl Records {
    /// The provider whose SCIM tokens a principal holds, if it exists and signs people in.
    pub fn scim_provider_of(&self, who: &Principal) -> Option<Name> {
        let name = who.as_str().strip_prefix(SCIM_PREFIX)?.parse().ok()?;
        if self.provider(&name)?.sign_in.is_some() { Some(name) } else { None }
    }

    /// Whom a provider's user is about. People sign in under their e-mail address, so that comes before the user name.
    pub fn person_of(&self, provider: &Name, user: &User) -> Option<Principal> {
        self.addresses_of(provider, user).into_iter().next()
    }

    /// A user's addresses, as far as the provider may speak for them.
    pub(crate) fn addresses_of(&self, provider: &Name, user: &User) -> Vec<Principal> {
        let candidates = user.addresses().into_iter().filter_map(|id| id.trim().parse().ok());
        candidates.filter(|who| self.provider(provider).is_some_and(|spec| spec.speaks_for(provider, who))).collect()
    }

    /// What SCIM says of someone.
    pub fn provisioning(&self, who: &Principal) -> Option<&Provisioning> {
        self.people.get(who)?.provisioning.as_ref()
    }

    pub(crate) fn has_other_providers_than(&self, other: &Self) -> bool {
        !self.of_kind(Kind::IdentityProvider).eq(other.of_kind(Kind::IdentityProvider))
    }

    /// Whether a group has come or gone, or has other names. Its members do not count.
    pub(crate) fn has_other_scim_groups_than(&self, other: &Self) -> bool {
        self.scim_groups.keys_changed_in(&other.scim_groups).any(|id| {
            match (self.scim_groups.get(id), other.scim_groups.get(id)) {
                (Some(one), Some(other)) => {
                    one.display_name != other.display_name || one.external_id != other.external_id
                }
                _ => true,
            }
        })
    }

    /// The teams that a user's groups map to.
    pub(crate) fn teams_of_scim_user(&self, user: &ScimUser) -> BTreeSet<Name> {
        let groups: Vec<&ScimGroup> = user.groups.iter().filter_map(|id| self.scim_groups.get(id)).collect();
        let Some(provider) = self.provider(&user.provider) else { return BTreeSet::new() };
        let met = provider.teams.iter().filter(|mapping| groups.iter().any(|group| group.is_named_by(mapping)));
        let mut teams: BTreeSet<Name> = met.map(|mapping| mapping.team.clone()).collect();
        for pattern in provider.team_patterns.iter().filter(|pattern| reads_groups(pattern.claim.as_deref())) {
            teams.extend(groups.iter().filter_map(|group| pattern.team_for(&group.display_name)));
        }
        teams
    }

    /// Whether SCIM can tell who is in a team, or with `None` in every team: each of its mappings names a group that the
    /// provider has pushed. It never can for a pattern, which may match a group that has not been.
    pub(crate) fn scim_knows(&self, provider: &Name, spec: &IdentityProviderSpec, team: Option<&Name>) -> bool {
        if spec.team_patterns.iter().any(|pattern| team.is_none_or(|team| pattern.value_for(team).is_some())) {
            return false;
        }
        let mut mappings = spec.teams.iter().filter(|mapping| team.is_none_or(|team| mapping.team == *team));
        mappings.all(|mapping| {
            self.scim_groups.values().any(|group| group.provider == *provider && group.is_named_by(mapping))
        })
    }
}
