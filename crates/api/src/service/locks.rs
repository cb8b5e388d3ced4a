//! Locking a principal out of everything, and forgetting a person.

use std::sync::Arc;

use keelward_authority::{Ask, Error, Lock, Operation, Result, State};
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    suggest,
    syntax::{Principal, PrincipalKind},
};

pub const LOCK: &str = "platform/lock/write";

/// The state after a change to one principal, and a warning if nobody had that ID.
pub type Changed = (Arc<State>, Option<String>);

/// Such an ID is more often a typo than someone who has yet to sign in, and then the one who was meant goes on working.
fn warn_if_unknown(operation: &Operation, state: &State, who: &Principal) -> Result<Option<String>> {
    if state.policy.known_principals().any(|known| known == who) {
        return Ok(None);
    }
    let may_read = operation.filter(state, "read", ResourceType::Person)?;
    let known = state.policy.known_principals().map(Principal::as_str);
    let readable = known.filter(|id| may_read(&Item::named(ResourceType::Person, id)));
    let hint = suggest(who.as_str(), readable).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
    Ok(Some(format!("nobody has the ID {who}: the policy does not name it, and it has never signed in{hint}")))
}

/// An ID that nobody has is locked too, so that someone can be shut out before their first sign-in.
pub async fn lock(operation: &Operation, who: &Principal, reason: &str) -> Result<Changed> {
    let change = operation.change(|draft| {
        let permit = draft.permit(Ask::to(LOCK))?;
        super::requests::check_reason(reason)?;
        if let PrincipalKind::Team(_) = who.kind() {
            return Err(Error::bad_input("a lock is on one principal; to stop a team, bind a deny to it"));
        }
        draft.explain(format!("locked {who}: {reason}"));
        let lock = Lock { by: operation.actor().into(), at: draft.now, reason: reason.into() };
        draft.records(&permit).locks.entry(who.clone()).or_insert(lock);
        if !draft.preview().policy.has_lasting_admin(draft.now) {
            return Err(operation
                .refuse(Ask::to(LOCK), Error::Refused(format!("{who} is the last admin, and cannot be locked"))));
        }
        warn_if_unknown(operation, draft.base, who)
    });
    change.await
}

pub async fn unlock(operation: &Operation, who: &Principal) -> Result<Arc<State>> {
    let change = operation.change(|draft| {
        let permit = draft.permit(Ask::to(LOCK))?;
        draft.explain(format!("unlocked {who}"));
        draft
            .records(&permit)
            .locks
            .remove(who)
            .map(drop)
            .ok_or_else(|| Error::NotFound(format!("{who} is not locked")))
    });
    Ok(change.await?.0)
}

/// Ends a principal's tokens and drops what their provider said. A lock on them stays.
pub async fn forget(operation: &Operation, who: &Principal) -> Result<Changed> {
    let change = operation.change(|draft| {
        let (permit, now) =
            (draft.permit(Ask::item("delete", &Item::named(ResourceType::Person, who.as_str())))?, draft.now);
        draft.set_secret(format!("person/{who}"), None, &permit);
        let records = draft.records(&permit);
        records.cutoffs.insert(who.clone(), now);
        // Only people are on record. A service can hold tokens without a trace here.
        if records.people.remove(who).is_none() && who.implicit_team().is_some() {
            return Err(Error::NotFound(format!("{who} has never signed in or had a token")));
        }
        warn_if_unknown(operation, draft.base, who)
    });
    change.await
}
