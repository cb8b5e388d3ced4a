//! Who the caller is, who else is on record, and forgetting a person.

use jiff::Timestamp;
use keelward_authority::{Account, Operation, Result, State, actions::Look};
use keelward_policy::{Item, catalogue::ResourceType, suggest, syntax::Principal};

use crate::control::Control;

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
}

/// Someone who has signed in or been given a token.
#[derive(Debug, Clone)]
pub struct Person {
    /// Their ID.
    pub id: Principal,
    /// What an identity provider last said about them, if one has.
    pub account: Option<Account>,
    /// The names of the teams that they are in, by the policy or by their provider.
    pub teams: Vec<String>,
    /// Whether they are locked, or their provider has stopped vouching for them.
    pub is_locked: bool,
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
    })
}

/// The people on record whom the caller may read, in order of ID.
pub fn list(control: &Control, operation: &Operation) -> Result<Vec<Person>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::People)?;

    let is_readable = operation.readable(&state, ResourceType::Person)?;
    let mut people = Vec::new();
    for (id, record) in &state.records.people {
        if is_readable(&Item::named(ResourceType::Person, id.as_str())) {
            people.push(Person {
                id: id.clone(),
                account: record.account.clone(),
                teams: team_names(&state, id),
                is_locked: state.policy.is_locked(id),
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
        test.control.identity().create_token(&admin, Some(ana.clone()), None, String::new()).await.unwrap();

        let people = list(&test.control, &admin).unwrap();
        assert_eq!(people.len(), 1);
        assert_eq!(people[0].id, ana);
        assert!(matches!(list(&test.control, &test.operation("ben@acme.example")), Err(Error::Refused(_))));

        let changed = forget(&test.control, &admin, &ana).await.unwrap();
        assert_eq!(changed.warning, None);
        assert!(list(&test.control, &admin).unwrap().is_empty());
    }
}
