//! Who the caller is, who else is on record, and forgetting a person.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use keelward_authority::{
    Operation, Result, State,
    actions::{Look, ReadLastUses},
};
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    suggest,
    syntax::{Name, Principal},
};

use crate::{audit::flush_queued_records, control::Control};

/// What a caller is told about themselves.
#[derive(Debug, Clone)]
pub struct Profile {
    /// Their ID.
    pub principal: Principal,
    /// The names of the teams that they are in.
    pub teams: Vec<String>,
    /// Whether they hold the built-in `admin` everywhere.
    pub is_admin: bool,
    /// When their sign-in or token ends.
    pub expires_at: Timestamp,
    /// Where clients reach this server.
    pub server_url: String,
    /// What they must trust there, unless their system does.
    pub server_ca: Option<String>,
}

/// Someone who has signed in, been given a token or been provisioned.
#[derive(Debug, Clone)]
pub struct Person {
    /// Their ID.
    pub id: Principal,
    /// The identity provider that speaks for them, if one has.
    pub provider: Option<Name>,
    /// Whether it has provisioned them over SCIM.
    pub is_provisioned: bool,
    /// The teams that it puts them in.
    pub mapped_teams: BTreeSet<Name>,
    /// The names of the teams that they are in, by the policy or by their provider.
    pub teams: Vec<String>,
    /// Whether their rights count.
    pub status: Status,
    /// Why they do not. It is empty for someone who is active.
    pub status_reason: String,
    /// When they were last allowed anything.
    pub last_seen_at: Option<Timestamp>,
    /// When their provider last said that they are there.
    pub last_confirmed_at: Option<Timestamp>,
}

/// Whether someone's rights count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// They do.
    Active,
    /// They do once they have signed in. Until then their teams, and those teams' denies, are not known.
    Pending,
    /// Someone has locked them.
    Locked,
    /// Their provider says that they have left. They may be locked as well.
    Departed,
}

/// Whether a principal's rights count, and if not, why.
pub(crate) fn status_of(state: &State, who: &Principal) -> (Status, String) {
    let lock = state.records.locks.get(who).map(|lock| match lock.reason.as_str() {
        "" => format!("locked by {}", lock.by),
        reason => format!("locked by {}: {reason}", lock.by),
    });
    match (state.records.why_departed(who), lock) {
        (Some(departure), Some(lock)) => (Status::Departed, format!("{departure}; also {lock}")),
        (Some(departure), None) => (Status::Departed, departure),
        (None, Some(lock)) => (Status::Locked, lock),
        (None, None) => match state.records.check_teams_are_known(who) {
            Ok(()) => (Status::Active, String::new()),
            Err(why) => (Status::Pending, why),
        },
    }
}

/// The outcome of a change to one principal.
#[derive(Debug, Clone)]
pub struct Changed {
    /// The revision that has the change.
    pub revision: i64,
    /// Set if nobody had the ID.
    pub warning: Option<String>,
}

/// Describes the caller.
pub fn profile(control: &Control, operation: &Operation) -> Result<Profile> {
    let state = control.authority().state()?;
    operation.look(&state, Look::Profile)?;

    let caller = operation.caller()?;
    Ok(Profile {
        principal: caller.principal.clone(),
        teams: team_names(&state, &caller.principal),
        is_admin: state.policy.is_admin(&caller.principal, Timestamp::now()),
        expires_at: caller.credential.ends_at,
        server_url: control.authority().settings().public_url.clone(),
        server_ca: control.authority().settings().public_ca.clone(),
    })
}

/// The people on record whom the caller may read, in order of ID.
pub async fn list(control: &Control, operation: &Operation) -> Result<Vec<Person>> {
    let state = control.authority().state()?;
    let permit = ReadLastUses::of_people(operation, &state)?;
    flush_queued_records(control).await;
    let uses = control.store().last_uses(&permit, None).await?;
    let confirmations = control.identity().last_confirmations().await?;
    let active_users = state.records.scim_users.values().filter(|user| user.user.active);
    let provisioned_at: HashMap<&Principal, Timestamp> =
        active_users.filter_map(|user| Some((user.person.as_ref()?, user.modified_at))).collect();

    let is_readable = operation.readable(&state, ResourceType::Person)?;
    let mut people = Vec::new();
    for (id, record) in &state.records.people {
        if is_readable(&Item::named(ResourceType::Person, id.as_str())) {
            let (status, status_reason) = status_of(&state, id);
            let signs_in_through = record.account.as_ref().map(|account| &account.provider);
            people.push(Person {
                id: id.clone(),
                provider: signs_in_through.or(record.provisioning.as_ref().map(|it| &it.provider)).cloned(),
                is_provisioned: record.provisioning.is_some(),
                mapped_teams: record.mapped_teams(),
                teams: team_names(&state, id),
                status,
                status_reason,
                last_seen_at: uses.last_seen(id.as_str()),
                last_confirmed_at: confirmations.get(id.as_str()).max(provisioned_at.get(id)).copied(),
            });
        }
    }
    Ok(people)
}

/// Ends a principal's tokens and drops what their provider said. A lock on them stays.
pub async fn forget(control: &Control, operation: &Operation, who: &Principal) -> Result<Changed> {
    let change = control.ledger().change_urgently(operation, |draft| {
        draft.forget_person(who)?;
        warning_if_unknown(operation, draft.base(), who)
    });
    let (after, warning) = change.await?;
    Ok(Changed { revision: after.revision, warning })
}

/// Words a warning if nobody has the ID. Such an ID is more often a typo than someone who has yet to sign in, and then
/// the one who was meant goes on working.
pub(crate) fn warning_if_unknown(operation: &Operation, state: &State, who: &Principal) -> Result<Option<String>> {
    if state.policy.known_principals().any(|known| known == who) {
        return Ok(None);
    }
    let warning = format!("nobody has the ID {who}: the policy does not name it, and it has never signed in");

    // A suggestion gives an ID away, so it comes only from those that the caller may read.
    let is_readable = operation.readable(state, ResourceType::Person)?;
    let known_ids = state.policy.known_principals().map(Principal::as_str);
    let readable_ids = known_ids.filter(|id| is_readable(&Item::named(ResourceType::Person, id)));
    match suggest(who.as_str(), readable_ids) {
        Some(meant) => Ok(Some(format!("{warning}; did you mean {meant:?}?"))),
        None => Ok(Some(warning)),
    }
}

fn team_names(state: &State, who: &Principal) -> Vec<String> {
    state.policy.teams_of(who).into_iter().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use keelward_authority::Error;
    use keelward_policy::syntax::Principal;

    use super::{forget, list};
    use crate::testing::TestControl;

    const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [root@acme.example]}
";

    #[tokio::test(flavor = "multi_thread")]
    async fn a_token_holder_is_listed_for_a_reader_until_they_are_forgotten() {
        let test = TestControl::new(POLICY).await;
        let admin = test.operation("root@acme.example");
        let ana: Principal = "ana@acme.example".parse().unwrap();
        test.control.identity().create_token(&admin, Some(ana.clone()), None, String::new(), None).await.unwrap();

        let people = list(&test.control, &admin).await.unwrap();
        assert_eq!(people.len(), 1);
        assert_eq!(people[0].id, ana);
        assert!(matches!(list(&test.control, &test.operation("ben@acme.example")).await, Err(Error::Refused(_))));

        let changed = forget(&test.control, &admin, &ana).await.unwrap();
        assert_eq!(changed.warning, None);
        assert!(list(&test.control, &admin).await.unwrap().is_empty());
    }
}
