//! The audit log, and the streams that are open.

use std::time::{Duration, Instant};

use async_graphql::{Context, InputObject, Object};
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Permit, Result};
use keelward_policy::syntax::Principal;
use keelward_store::audit::{Filter, Link};

use super::{Begin, COSTLY, parse, view, views};
use crate::service::review::READ_AUDIT;

const LONGEST_WAIT: Duration = Duration::from_secs(30);

views! {
    /// An empty field does not apply.
    pub struct AuditRecord {
        id: i64,
        time: Timestamp,
        principal: String,
        acting_for: String,
        operation: String,
        action: String,
        cluster: String,
        resource: String,
        namespace: String,
        name: String,
        command: Vec<String>,
        /// `allowed`, `refused`, or `ended` for a stream that was cut.
        outcome: String,
        binding: String,
        reason: String,
        policy_version: i64,
        /// Also the `auditID` in the cluster's own log.
        request_id: String,
        credential: String,
        client: String,
    }

    pub struct AuditVerification {
        records: u64,
        /// Keep this elsewhere, and pass it back next time.
        head: String,
        faults: Vec<String>,
    }

    pub struct OpenStream {
        request_id: String,
        principal: String,
        cluster: String,
        verb: String,
        resource: String,
        namespace: Option<String>,
        name: Option<String>,
        opened_at: Timestamp,
    }
}

#[derive(Default, InputObject)]
pub struct AuditFilter {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    principal: Option<String>,
    cluster: Option<String>,
    /// `*` matches any run of characters.
    action: Option<String>,
    outcome: Option<String>,
    /// False leaves out allowed looks at Keelward itself and at discovery.
    routine: Option<bool>,
}

fn permit(context: &Context) -> Result<(Operation, Permit)> {
    let (operation, state) = context.begin()?;
    operation.read(&state, Ask::to(READ_AUDIT)).map(|permit| (operation, permit))
}

#[derive(Default)]
pub struct AuditQuery;

#[Object]
impl AuditQuery {
    /// Records, oldest first: the newest `first` of them or, with `after`, those that follow that ID. With `wait`
    /// it holds the answer, for up to 30 seconds, until there is more to tell than that the log was read.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn audit(
        &self,
        context: &Context<'_>,
        #[graphql(default)] filter: AuditFilter,
        after: Option<i64>,
        before: Option<i64>,
        #[graphql(default = 100, validator(maximum = 5000))] first: u32,
        #[graphql(default)] wait: bool,
    ) -> Result<Vec<AuditRecord>> {
        let (operation, _permit) = permit(context)?;
        let AuditFilter { since, until, principal, cluster, action, outcome, routine } = filter;
        let outcome = outcome
            .map(|text| serde_json::from_value(text.to_lowercase().into()))
            .transpose()
            .map_err(Error::bad_input)?;
        // Keelward's own jobs have names that are no principal's.
        let principal = principal.map(|text| text.parse::<Principal>().map_or(text, |principal| principal.to_string()));
        let _ = operation.authority().audit().flush().await;
        let filter = Filter {
            since,
            until,
            principal,
            cluster,
            action,
            outcome,
            after,
            before,
            without_routine: routine == Some(false),
        };
        let began = Instant::now();
        loop {
            let entries = operation.authority().store().audit(&filter, first.into()).await?;
            let is_news =
                entries.len() == first as usize || entries.iter().any(|entry| entry.record.action != READ_AUDIT);
            if !wait || is_news || began.elapsed() > LONGEST_WAIT || context.api()?.jobs.is_closed() {
                return operation
                    .judge(&*operation.authority().state()?, Ask::to(READ_AUDIT))
                    .and_then(|_| view(entries));
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Checks the whole chain, and that it still passes through a `head` from an earlier check.
    #[graphql(complexity = "10 * COSTLY")]
    async fn verify_audit(&self, context: &Context<'_>, head: Option<String>) -> Result<AuditVerification> {
        let (operation, _permit) = permit(context)?;
        let _ = operation.authority().audit().flush().await;
        let verified = operation.authority().store().verify_audit(parse::<Link>(head)?.as_ref()).await?;
        Ok(AuditVerification { records: verified.records, head: verified.head.to_string(), faults: verified.faults })
    }

    /// The watches, logs, shells and port-forwards that are open, on every replica.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn streams(&self, context: &Context<'_>) -> Result<Vec<OpenStream>> {
        let (operation, permit) = permit(context)?;
        view(keelward_gateway::streams::list(operation.authority(), &permit).await?)
    }
}
