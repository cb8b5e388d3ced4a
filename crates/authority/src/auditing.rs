//! The way from a decision to the audit log, through the limits for each principal.

use std::time::Duration;

use keelward_policy::syntax::Principal;

use crate::{
    Authority, Error, Operation, Result,
    actor::Actor,
    audit::{Outcome, Record, clip},
};

/// How long repeated refusals gather before their count is recorded.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

impl Operation {
    /// Queues the record of something that is allowed. Past the actor's limit it is refused after all.
    pub(crate) fn queue_record(&self, record: Record) -> Result<()> {
        self.count_request(&record)?;
        self.authority().audit.queue(record)
    }

    /// The same, and it returns once the record is durable.
    pub(crate) async fn write_record(&self, record: Record) -> Result<()> {
        self.count_request(&record)?;
        self.authority().audit.write(record).await
    }

    /// Writes a second record of a request that has been counted already.
    pub(crate) async fn write_outcome(&self, record: Record) -> Result<()> {
        self.authority().audit.write(record).await
    }

    /// Queues a record with the error as its reason, and hands back the error that the caller is to be given.
    pub(crate) fn record_error(&self, record: Record, error: Error) -> Error {
        let Actor::Caller(caller) = self.actor() else { return self.record_within_limits(record, error) };
        let Some(rejection) = caller.rejection() else { return self.record_within_limits(record, error) };
        let answer = self.record_within_limits(record, rejection.why.clone());
        rejection.answer.get_or_init(|| answer).clone()
    }

    fn record_within_limits(&self, record: Record, error: Error) -> Error {
        let authority = self.authority();
        let mut record = Record { reason: clip(&error.to_string()), ..record };
        let (Some(who), Outcome::Refused) = (self.limited_principal(), record.outcome) else {
            authority.queue_or_log(record);
            return error;
        };

        match authority.refusals.count(who) {
            Ok(()) => {
                if let Some(record) = authority.folds.pass(record) {
                    authority.queue_or_log(record);
                }
                error
            }
            Err(too_many) => {
                // Past the limit, a refusal that is not a repeat is only counted. Otherwise varying a name would do.
                let is_repeat = authority.folds.has_seen(&mut record);
                authority.folds.count(if is_repeat { record } else { past_limit(&record, &too_many) });
                too_many
            }
        }
    }

    fn count_request(&self, record: &Record) -> Result<()> {
        let Some(who) = self.limited_principal() else { return Ok(()) };
        let authority = self.authority();
        authority.requests.count(who).inspect_err(|too_many| authority.folds.count(past_limit(record, too_many)))
    }

    /// Keelward's own jobs have no limit, and those who are not known are limited by their address.
    fn limited_principal(&self) -> Option<&Principal> {
        match self.actor() {
            Actor::Caller(caller) => Some(&caller.principal),
            Actor::Identified(who) => Some(who),
            Actor::Unknown | Actor::System(_) => None,
        }
    }
}

impl Authority {
    /// Queues the counts of the refusals that have been folded so far.
    pub fn record_folded_refusals(&self) {
        for record in self.folds.sweep() {
            self.queue_or_log(record);
        }
    }

    /// Records folded refusals and tidies the limits at intervals, for ever.
    pub async fn sweep_limits(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.record_folded_refusals();
            self.requests.forget_the_quiet();
            self.refusals.forget_the_quiet();
        }
    }

    /// Queues the record of what has happened already, and so cannot be refused for want of one.
    pub(crate) fn queue_or_log(&self, record: Record) {
        let (actor, operation) = (record.principal.clone(), record.operation.clone());
        if self.audit.queue(record).is_err() {
            tracing::error!(actor, operation, "a record could not be added to the audit log");
        }
    }
}

/// The record of a request past a limit. It says who sent it, and nothing that they could vary from one to the next.
fn past_limit(record: &Record, why: &Error) -> Record {
    Record {
        time: record.time,
        principal: record.principal.clone(),
        acting_for: record.acting_for.clone(),
        action: "limit/exceeded".into(),
        outcome: Outcome::Refused,
        reason: why.to_string(),
        policy_version: record.policy_version,
        request_id: record.request_id.clone(),
        credential: record.credential.clone(),
        client: record.client.clone(),
        ..Record::default()
    }
}
