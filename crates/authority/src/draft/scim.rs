//! A provider's changes to its own SCIM records. What they mean for people follows in `provisioning`.

use std::sync::Arc;

use keelward_policy::syntax::Name;
use keelward_scim::{Group, User};

use super::staging::Draft;
use crate::{
    Account, Error, Person, Result, ScimGroup, ScimUser,
    judge::{Allowance, Entry},
};

impl Draft<'_> {
    /// Creates or replaces a user of the calling provider.
    pub fn put_scim_user(&mut self, id: &str, user: User) -> Result<()> {
        let old = self.records.scim_users.get(id).cloned();
        let action = match &old {
            None => "scim/users/create",
            Some(old) if old.user.active && !user.active => "scim/users/deactivate",
            Some(_) => "scim/users/update",
        };
        let (allowance, provider) = self.judge_scim(action, old.as_ref().map(|old| &old.provider))?;
        // While its domain is out of the provider's settings, a user is still about the same person.
        let unmoved = old.as_ref().filter(|old| old.user.addresses() == user.addresses());
        let person = unmoved.and_then(|old| old.person.clone()).or_else(|| self.records.person_of(&provider, &user));
        if let Some(old) = &old
            && old.user.active
            && !user.active
        {
            self.disown_other_address(old);
        }
        if let Some(old) = old.as_ref().filter(|old| old.user.active && old.person != person)
            && let Some(leaver) = &old.person
        {
            let (allowance, _) = self.judge_scim("scim/users/deactivate", Some(&old.provider))?;
            let address = person.as_ref().map_or(user.user_name.as_str(), |person| person.as_str());
            self.edit(allowance.about(leaver.as_str()), format!("user {id} is now {address}"));
        }
        let state = if user.active { "active" } else { "inactive" };
        let (name, note) = match &person {
            Some(person) => (person.to_string(), format!("user {id} is {state}")),
            None => (
                user.user_name.clone(),
                format!("user {id} is {state}, and has no address in the domains of {provider}"),
            ),
        };

        let now = self.now;
        let records = self.edit(allowance.about(&name), note);
        if old.as_ref().is_some_and(|old| old.user == user) {
            return Ok(());
        }
        let groups = old.as_ref().map(|old| old.groups.clone()).unwrap_or_default();
        let created_at = old.map_or(now, |old| old.created_at);
        records
            .scim_users
            .insert(id.into(), ScimUser { provider, user, person, groups, created_at, modified_at: now }.into());
        Ok(())
    }

    /// Removes a user of the calling provider.
    pub fn remove_scim_user(&mut self, id: &str) -> Result<()> {
        let old = self.records.scim_users.get(id).cloned().ok_or_else(|| Error::internal("there is no such user"))?;
        let (allowance, _) = self.judge_scim("scim/users/delete", Some(&old.provider))?;
        if old.user.active {
            self.disown_other_address(&old);
        }
        let name = old.person.as_ref().map_or(old.user.user_name.as_str(), |person| person.as_str());
        self.edit(allowance.about(name), format!("user {id}")).scim_users.remove(id);
        Ok(())
    }

    /// Creates or replaces a group of the calling provider. A member that is none of its users is left out.
    pub fn put_scim_group(&mut self, id: &str, group: Group) -> Result<()> {
        let Group { display_name, external_id, members } = group;
        let old = self.records.scim_groups.get(id).cloned();
        let action = if old.is_some() { "scim/groups/update" } else { "scim/groups/create" };
        let (allowance, provider) = self.judge_scim(action, old.as_ref().map(|old| &old.provider))?;

        let changes = self.set_members(id, |user_id, user| user.provider == provider && members.contains(user_id));
        let is_same = changes.is_empty()
            && old.as_ref().is_some_and(|old| old.display_name == display_name && old.external_id == external_id);
        let now = self.now;
        let records = self.edit(allowance.about(&display_name), describe(id, &changes));
        if !is_same {
            let created_at = old.map_or(now, |old| old.created_at);
            records
                .scim_groups
                .insert(id.into(), ScimGroup { provider, display_name, external_id, created_at, modified_at: now });
        }
        Ok(())
    }

    /// Removes a group of the calling provider.
    pub fn remove_scim_group(&mut self, id: &str) -> Result<()> {
        let old = self.records.scim_groups.get(id).cloned().ok_or_else(|| Error::internal("there is no such group"))?;
        let (allowance, _) = self.judge_scim("scim/groups/delete", Some(&old.provider))?;
        let changes = self.set_members(id, |_, _| false);
        self.edit(allowance.about(&old.display_name), describe(id, &changes)).scim_groups.remove(id);
        Ok(())
    }

    /// A leaver may have signed in under their user name, and not their e-mail address. If that was someone else, they
    /// have only to sign in again.
    fn disown_other_address(&mut self, leaver: &ScimUser) {
        for who in self.records.addresses_of(&leaver.provider, &leaver.user) {
            let Some(person) = self.records.people.get(&who).filter(|person| person.provisioning.is_none()) else {
                continue;
            };
            let Some(account) = person.account.clone().filter(|account| account.provider == leaver.provider) else {
                continue;
            };
            let now = self.now;
            let records = self.records_mut();
            records.people.insert(
                who.clone(),
                Person { account: Some(Account { disowned: true, ..account }), provisioning: None }.into(),
            );
            records.cut_off(&who, now);
        }
    }

    /// Allows a provider, for a new record or one of its own. It gives the provider's name too.
    fn judge_scim(&self, action: &str, owner: Option<&Name>) -> Result<(Allowance, Name)> {
        let judge = self.judge();
        match self.base.records.scim_provider_of(judge.principal()?) {
            Some(provider) if owner.is_none_or(|owner| *owner == provider) => {
                Ok((judge.by_rule(Entry::new(action))?, provider))
            }
            _ => Err(judge.refuse(Entry::new(action), "only a provider changes its own records")),
        }
    }

    /// Puts into a group just the users that pass a test. It returns each change, as `+name` or `-name`.
    fn set_members(&mut self, group: &str, is_member: impl Fn(&str, &ScimUser) -> bool) -> Vec<String> {
        let users = self.records.scim_users.iter();
        let moving = users.filter(|(id, user)| is_member(id, user) != user.groups.contains(group));
        let moving: Vec<(String, ScimUser)> = moving.map(|(id, user)| (id.clone(), ScimUser::clone(user))).collect();

        let mut changes = Vec::new();
        for (id, mut user) in moving {
            let is_joining = !user.groups.remove(group);
            if is_joining {
                user.groups.insert(group.into());
            }
            changes.push(format!("{}{}", if is_joining { '+' } else { '-' }, user.user.user_name));
            user.modified_at = self.now;
            self.records_mut().scim_users.insert(id, Arc::new(user));
        }
        changes
    }
}

/// The number comes first, because a long list is cut.
fn describe(group: &str, changes: &[String]) -> String {
    crate::audit::clip(
        format!("group {group}, with {} changes of members: {}", changes.len(), changes.join(" "))
            .trim_end_matches([':', ' ']),
    )
}
