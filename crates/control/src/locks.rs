//! Locking a principal out of everything.

use std::collections::BTreeMap;

use keelward_authority::{Lock, Operation, Result, actions::Look};
use keelward_policy::syntax::Principal;

use crate::{
    control::Control,
    people::{Changed, warning_if_unknown},
};

/// Every lock, by whom it is on. It is for a reviewer, or for whoever may lock.
pub fn list(control: &Control, operation: &Operation) -> Result<BTreeMap<Principal, Lock>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::Locks)?;
    Ok((*state.records.locks).clone())
}

/// Refuses a principal everything. An ID that nobody has is locked too, with a warning, so that someone can be shut
/// out before their first sign-in.
pub async fn lock(control: &Control, operation: &Operation, who: &Principal, reason: &str) -> Result<Changed> {
    let change = control.ledger().change_urgently(operation, |draft| {
        draft.lock(who, reason)?;
        warning_if_unknown(operation, draft.base(), who)
    });
    let (after, warning) = change.await?;
    Ok(Changed { revision: after.revision, warning })
}

/// Lifts a lock. Their earlier tokens work again, unless `end_tokens` is set.
pub async fn unlock(control: &Control, operation: &Operation, who: &Principal, end_tokens: bool) -> Result<Changed> {
    let change = control
        .ledger()
        .change(operation, |draft| if end_tokens { draft.unlock_ending_tokens(who) } else { draft.unlock(who) });
    let (after, ()) = change.await?;
    Ok(Changed { revision: after.revision, warning: None })
}

#[cfg(test)]
mod tests {
    use keelward_authority::Error;

    use super::{list, lock};
    use crate::testing::TestControl;

    const ADMIN: &str = "root@acme.example";
    /// May lock, and may read nobody.
    const RESPONDER: &str = "dee@acme.example";

    const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [root@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: payments}
spec: {members: [ana@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: responders}
spec: {members: [dee@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: responder}
spec:
  rules:
    - {name: lock, actions: [platform/lock/write]}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: responders}
spec:
  role: responder
  subjects: {teams: [responders]}
";

    async fn warning_on_lock(test: &TestControl, caller: &str, who: &str) -> Option<String> {
        lock(&test.control, &test.operation(caller), &who.parse().unwrap(), "").await.unwrap().warning
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_mistyped_id_is_locked_with_a_warning_that_names_only_whom_the_caller_may_read() {
        let test = TestControl::new(POLICY).await;

        let to_responder = warning_on_lock(&test, RESPONDER, "anna@acme.example").await.unwrap();
        assert!(to_responder.ends_with("it has never signed in"), "{to_responder}");

        let to_admin = warning_on_lock(&test, ADMIN, "ana@acme.exampel").await.unwrap();
        assert!(to_admin.ends_with(r#"did you mean "ana@acme.example"?"#), "{to_admin}");

        assert_eq!(warning_on_lock(&test, ADMIN, "ana@acme.example").await, None);
        assert_eq!(list(&test.control, &test.operation(ADMIN)).unwrap().len(), 3);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn the_locks_are_shown_to_whoever_may_lock_and_not_to_others() {
        let test = TestControl::new(POLICY).await;

        assert!(list(&test.control, &test.operation(RESPONDER)).is_ok());
        assert!(matches!(list(&test.control, &test.operation("ana@acme.example")), Err(Error::Refused(_))));
    }
}
