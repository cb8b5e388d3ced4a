//! Telling a caller that the ledger has moved on, and so that earlier answers may have changed.

use std::sync::Arc;

use futures::{Stream, StreamExt, stream};
use keelward_authority::{Authority, Operation, Result, Topic, actions::Look};
use tokio::sync::watch;

use crate::control::Control;

/// The number of the current revision, and then of each new one. A slow reader gets only the newest. A number is
/// repeated when this replica's state turns stale, or current again.
pub fn watch(control: &Control, operation: &Operation) -> Result<impl Stream<Item = i64> + Send + use<>> {
    let authority = control.authority().clone();
    operation.look(&authority.state()?, Look::Revisions)?;

    // Subscribing comes first, or a revision that is made in between would be missed.
    let changes = authority.changes(Topic::Revisions);
    let first = authority.last_known().revision;
    let later = stream::unfold(RevisionWatch { authority, changes }, RevisionWatch::next_revision);
    Ok(stream::iter([first]).chain(later))
}

struct RevisionWatch {
    authority: Arc<Authority>,
    changes: watch::Receiver<()>,
}

impl RevisionWatch {
    async fn next_revision(mut self) -> Option<(i64, Self)> {
        self.changes.changed().await.ok()?;
        Some((self.authority.last_known().revision, self))
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::{FutureExt, StreamExt};
    use keelward_authority::Repository;
    use keelward_policy::syntax::Name;

    use crate::testing::TestControl;

    const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec:
  members: [dee@acme.example]
";

    #[tokio::test(flavor = "multi_thread")]
    async fn a_caller_with_no_rights_hears_of_the_current_revision_and_of_the_next() {
        let test = TestControl::new(POLICY).await;
        let current = test.control.authority().last_known().revision;
        let mut revisions = pin!(super::watch(&test.control, &test.operation("ana@acme.example")).unwrap());
        assert_eq!(revisions.next().await, Some(current));
        assert_eq!(revisions.next().now_or_never(), None);

        let admin = test.operation("dee@acme.example");
        let name: Name = "acme".parse().unwrap();
        let repository = Repository { url: "https://charts.example".into(), username: None };
        let change =
            test.control.ledger().change(&admin, |draft| draft.put_repository(&name, repository.clone(), None));
        change.await.unwrap();
        assert_eq!(revisions.next().await, Some(current + 1));
    }
}
