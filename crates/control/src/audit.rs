//! Reading and verifying the audit log, and listing the streams that are open. All of it takes `platform/audit/read`.
//!
//! A caller's input is read only after their right is decided, so that a refusal is recorded whatever they sent.

use std::time::Duration;

use jiff::Timestamp;
use keelward_authority::{Error, Operation, Result, Right, State, actions::ReadAudit, audit::Outcome};
use keelward_gateway::Stream;
use keelward_policy::syntax::Principal;
pub use keelward_store::audit::{Entry, Verification};
use keelward_store::audit::{Filter, Link};
use tokio::time::{Instant, sleep};

use crate::{control::Control, data_plane};

const LONGEST_WAIT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Which records a caller wants. A field that is not set rules nothing out.
#[derive(Debug, Clone, Default)]
pub struct Search {
    /// Only records from this time on.
    pub since: Option<Timestamp>,
    /// Only records from before this time.
    pub until: Option<Timestamp>,
    /// Only the records of this principal, or of this job of Keelward's own.
    pub principal: Option<String>,
    /// Only the records about this cluster.
    pub cluster: Option<String>,
    /// Only the records about this namespace.
    pub namespace: Option<String>,
    /// Only the records about an object of this name.
    pub name: Option<String>,
    /// Only the records of this access request, and of what its grant allowed.
    pub access_request: Option<String>,
    /// Only the records of this action, in which `*` matches any run of characters.
    pub action: Option<String>,
    /// Only the records with this outcome: `allowed`, `refused`, `ended` or `closed`, in any case.
    pub outcome: Option<String>,
    /// Whether to leave out allowed looks at Keelward itself and at discovery.
    pub without_routine: bool,
    /// The records that follow this ID. Without it, the newest are given.
    pub after: Option<i64>,
    /// Only the records that come before this ID.
    pub before: Option<i64>,
    /// The most records to give.
    pub limit: u32,
    /// Whether to hold the answer, for up to 30 seconds, until there is more to tell than that the log was read.
    pub wait: bool,
}

impl Search {
    fn to_filter(&self) -> Result<Filter> {
        Ok(Filter {
            since: self.since,
            until: self.until,
            principal: self.principal.as_deref().map(recorded_name),
            cluster: self.cluster.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
            access_request: self.access_request.as_deref().map(str::to_lowercase),
            action: self.action.clone(),
            outcome: self.outcome.as_deref().map(parse_outcome).transpose()?,
            without_routine: self.without_routine,
            after: self.after,
            before: self.before,
        })
    }
}

/// The records that match a search, oldest first.
pub async fn search(control: &Control, operation: &Operation, search: Search) -> Result<Vec<Entry>> {
    let state = control.authority().state()?;
    let permit = ReadAudit::permit(operation, &state)?;
    let mut filter = search.to_filter()?;
    let own_action = read_action_name(operation, &state)?;
    flush_queued_records(control).await;

    let began = Instant::now();
    let limit = search.limit as usize;
    let mut entries = Vec::new();
    loop {
        // Each round goes on where the last one stopped, so waiting reads no record twice.
        let found = control.store().audit(&permit, &filter, limit - entries.len()).await?;
        entries.extend(found.entries);
        filter.after = Some(found.searched_to);

        // Each read is itself recorded. If that ended the wait, someone who follows the log would never rest.
        let has_news = entries.iter().any(|entry| entry.record.action != own_action);
        let is_full = entries.len() == limit;
        let must_stop_waiting = began.elapsed() > LONGEST_WAIT || control.jobs().is_closed();
        if !search.wait || has_news || is_full || must_stop_waiting {
            // The caller may have lost the right while they waited.
            ReadAudit::recheck(&permit)?;
            return Ok(entries);
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Checks the whole chain, and that it still passes through `kept_head`, which an earlier check gave.
pub async fn verify(control: &Control, operation: &Operation, kept_head: Option<&str>) -> Result<Verification> {
    let permit = ReadAudit::permit(operation, &control.authority().state()?)?;
    flush_queued_records(control).await;

    let kept_head = kept_head.map(str::parse::<Link>).transpose().map_err(Error::bad_input)?;
    let verification = control.store().verify_audit(&permit, kept_head.as_ref()).await?;
    Ok(verification)
}

/// The watches, logs, shells and port-forwards that are open, on every replica.
pub async fn open_streams(control: &Control, operation: &Operation) -> Result<Vec<Stream>> {
    let permit = ReadAudit::permit(operation, &control.authority().state()?)?;
    data_plane::open_streams(control, &permit).await
}

/// Lets a reader see what this replica has just recorded. If that cannot be written, the rest is still worth reading.
pub(crate) async fn flush_queued_records(control: &Control) {
    let _ = control.ledger().flush_audit().await;
}

/// The action under which a read of the log is recorded.
fn read_action_name(operation: &Operation, state: &State) -> Result<String> {
    let catalogue = state.policy.catalogue();
    let request = Right::ReadAudit.request(catalogue, operation.principal()?)?;
    Ok(catalogue[request.action].name.clone())
}

/// Spells an actor as the log does. Keelward's own jobs have names that are no principal's, and those stay as typed.
pub(crate) fn recorded_name(typed: &str) -> String {
    match typed.parse::<Principal>() {
        Ok(principal) => principal.to_string(),
        Err(_) => typed.into(),
    }
}

fn parse_outcome(text: &str) -> Result<Outcome> {
    serde_json::from_value(text.to_lowercase().into()).map_err(Error::bad_input)
}

#[cfg(test)]
mod tests {
    use keelward_authority::{Error, Result};

    use super::{Entry, Search, search, verify};
    use crate::{locks, testing::TestControl};

    const ADMIN: &str = "root@acme.example";
    const OTHER_ADMIN: &str = "dee@acme.example";
    const STRANGER: &str = "ana@acme.example";

    const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [root@acme.example, dee@acme.example]}
";

    fn with_outcome(outcome: &str) -> Search {
        Search { outcome: Some(outcome.into()), limit: 100, ..Search::default() }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_stranger_is_refused_and_recorded_whatever_they_send() {
        let test = TestControl::new(POLICY).await;
        let stranger = test.operation(STRANGER);
        let admin = test.operation(ADMIN);

        assert!(matches!(search(&test.control, &stranger, with_outcome("maybe")).await, Err(Error::Refused(_))));
        assert!(matches!(verify(&test.control, &stranger, Some("no head")).await, Err(Error::Refused(_))));
        assert!(matches!(search(&test.control, &admin, with_outcome("maybe")).await, Err(Error::BadInput(_))));
        assert!(matches!(verify(&test.control, &admin, Some("no head")).await, Err(Error::BadInput(_))));

        let refusals = search(&test.control, &admin, with_outcome("Refused")).await.unwrap();
        let refused: Vec<&str> = refusals.iter().map(|entry| entry.record.principal.as_str()).collect();
        assert_eq!(refused, [STRANGER, STRANGER]);
        assert!(verify(&test.control, &admin, None).await.unwrap().faults.is_empty());
    }

    /// The answer to an admin who waits for news while someone is locked and the server then begins to stop.
    async fn wait_while_locking(who: &str) -> Result<Vec<Entry>> {
        let test = TestControl::new(POLICY).await;
        let reader = test.operation(ADMIN);
        let only_reads =
            Search { action: Some("platform/audit/read".into()), limit: 100, wait: true, ..Search::default() };

        let lock_and_stop = async {
            locks::lock(&test.control, &test.operation(OTHER_ADMIN), &who.parse().unwrap(), "").await.unwrap();
            test.control.jobs().close();
        };
        // The search is polled first, so it has its permit before the lock is made.
        let (answer, ()) = tokio::join!(search(&test.control, &reader, only_reads), lock_and_stop);
        answer
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_reader_who_is_locked_while_waiting_gets_nothing() {
        assert!(matches!(wait_while_locking(ADMIN).await, Err(Error::Refused(_))));
        assert_eq!(wait_while_locking(STRANGER).await.unwrap().len(), 1);
    }
}
