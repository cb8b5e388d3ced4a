//! Bringing people into line with the SCIM records about them. It follows from any change to those, or to a provider.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use keelward_policy::syntax::{Name, Principal};

use super::staging::Draft;
use crate::{Person, Provisioning, Records, ScimUser, scim_principal};

impl Draft<'_> {
    pub(super) fn settle_provisioning(&mut self) {
        let has_other_providers = self.base.records.has_other_providers_than(&self.records);
        if has_other_providers {
            self.follow_providers();
        }
        let concerned = if has_other_providers || self.base.records.has_other_scim_groups_than(&self.records) {
            everyone_provisioned(&self.records)
        } else {
            people_of_changed_users(&self.base.records, &self.records)
        };
        if concerned.is_empty() {
            return;
        }

        let mut users: BTreeMap<Principal, Arc<ScimUser>> = BTreeMap::new();
        for user in self.records.scim_users.values() {
            // Someone who was hired again has an inactive record beside their active one.
            if let Some(person) = &user.person
                && concerned.contains(person)
                && own_provider(&self.records, person).is_none_or(|own| *own == user.provider)
                && (user.user.active || !users.contains_key(person))
            {
                users.insert(person.clone(), user.clone());
            }
        }
        for who in &concerned {
            self.set_provisioning(who, users.get(who).map(Arc::as_ref));
        }
    }

    /// A provider's records and tokens go with it. A new domain brings in the users that have it. One that is taken out
    /// makes nobody a leaver: it may be a typo, and the provider has said no such thing.
    fn follow_providers(&mut self) {
        let gone: Vec<Name> = self
            .base
            .records
            .providers()
            .map(|(name, _)| name.clone())
            .filter(|name| self.records.provider(name).is_none())
            .collect();
        for provider in &gone {
            self.records.scim_users.retain(|_, user| user.provider != *provider);
            self.records.scim_groups.retain(|_, group| group.provider != *provider);
            if let Ok(holder) = scim_principal(provider) {
                self.records.cut_off(&holder, self.now);
            }
        }
        for (id, user) in &self.records.scim_users.clone() {
            let person = self.records.person_of(&user.provider, &user.user);
            if user.person.is_none() && person.is_some() {
                self.records.scim_users.insert(id.clone(), ScimUser { person, ..ScimUser::clone(user) }.into());
            }
        }
    }

    /// `user` is the record about them, if there still is one.
    fn set_provisioning(&mut self, who: &Principal, user: Option<&ScimUser>) {
        let old = self.records.provisioning(who).cloned();
        let new = match (user, &old) {
            (Some(user), _) => {
                let teams = self.records.teams_of_scim_user(user);
                let withdrawn = old.as_ref().map(|old| &old.withdrawn & &teams).unwrap_or_default();
                Some(Provisioning { provider: user.provider.clone(), is_active: user.user.active, teams, withdrawn })
            }
            // It is their provider that has gone, and not they. They sign in again through the next.
            (None, Some(old)) if old.is_active && self.records.provider(&old.provider).is_none() => None,
            (None, Some(old)) => Some(Provisioning { is_active: false, teams: BTreeSet::new(), ..old.clone() }),
            (None, None) => None,
        };
        if new == old {
            return;
        }

        // Their tokens do not come back if they are made active again.
        if new.as_ref().is_none_or(|new| !new.is_active) {
            self.records.cut_off(who, self.now);
        }
        let mut person = self.records.people.get(who).map(|person| Person::clone(person)).unwrap_or_default();
        if let (Some(old), Some(new)) = (&old, &new) {
            for team in &old.teams - &new.teams {
                leave_claimed_team(&self.records, &mut person, &team);
            }
        }
        person.provisioning = new;
        self.records.people.insert(who.clone(), person.into());
    }
}

/// Two providers can share a domain, as in a migration. Only the one that has spoken for someone has a say in them.
fn own_provider<'a>(records: &'a Records, who: &Principal) -> Option<&'a Name> {
    let spoke = [records.account(who).map(|it| &it.provider), records.provisioning(who).map(|it| &it.provider)];
    spoke.into_iter().flatten().find(|provider| records.provider(provider).is_some())
}

/// Someone's last sign-in may also have put them in a team that SCIM has taken them out of. If SCIM knows all about that
/// team, its word is the later one. Otherwise the provider is asked before they next do anything.
fn leave_claimed_team(records: &Records, person: &mut Person, team: &Name) {
    let Some(account) = person.account.as_mut().filter(|account| account.teams.contains(team)) else { return };
    match records.provider(&account.provider) {
        Some(spec) if records.scim_knows(&account.provider, spec, Some(team)) => _ = account.teams.remove(team),
        _ => account.settings.clear(),
    }
}

fn everyone_provisioned(records: &Records) -> BTreeSet<Principal> {
    let on_record = records.people.iter().filter(|(_, person)| person.provisioning.is_some()).map(|(who, _)| who);
    on_record.chain(records.scim_users.values().filter_map(|user| user.person.as_ref())).cloned().collect()
}

/// It also has whoever is being forgotten, or is new to their provider, because what that still says of them holds.
fn people_of_changed_users(before: &Records, after: &Records) -> BTreeSet<Principal> {
    let mut people = BTreeSet::new();
    for id in before.scim_users.keys_changed_in(&after.scim_users) {
        let versions = [before.scim_users.get(id), after.scim_users.get(id)];
        people.extend(versions.into_iter().flatten().filter_map(|user| user.person.clone()));
    }
    if !after.scim_users.is_empty() {
        people.extend(
            before.people.keys_changed_in(&after.people).filter(|who| after.provisioning(who).is_none()).cloned(),
        );
    }
    people
}
