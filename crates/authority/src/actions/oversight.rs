//! Reading what the server has kept: earlier policies, the audit log, and the whole database.

use keelward_policy::object::Key;

use super::{connections::UseConnection, looks::Look};
use crate::{
    Error, Operation, Permit, Result, Right, Snapshot, SystemJob,
    judge::{Entry, Judge},
};

/// To read the policy's history, and to ask what anyone may do under any revision of it.
pub struct ReviewAccess;

impl ReviewAccess {
    /// Takes `platform/access/review`.
    pub fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge.permit_and_queue_record(judge.by_policy(Right::ReviewAccess)?, Self)
    }
}

/// To learn when principals were last allowed something.
pub struct ReadLastUses;

impl ReadLastUses {
    /// For a list of people. It must show this only of those whom the caller may read.
    pub fn of_people(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge.permit_and_queue_record(judge.look(Look::People)?, Self)
    }
}

impl Permit<ReviewAccess> {
    /// A review says which rights lie unused.
    pub fn last_uses(&self) -> Permit<ReadLastUses> {
        self.derive(ReadLastUses)
    }
}

/// To read the audit log, and the list of open streams.
pub struct ReadAudit;

impl ReadAudit {
    /// Takes `platform/audit/read`.
    pub fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge.permit_and_queue_record(judge.by_policy(Right::ReadAudit)?, Self)
    }

    /// Decides again, after a wait. Only a refusal is recorded.
    pub fn recheck(permit: &Permit<Self>) -> Result<()> {
        let operation = permit.operation();
        let _recorded_before = Judge::new(operation, &operation.state()?).by_policy(Right::ReadAudit)?;
        Ok(())
    }
}

/// To send the audit log to a Connection, for as long as that stays as it is.
pub struct PushAudit {
    /// The Connection that the operator has named.
    pub connection: Key,
}

impl PushAudit {
    /// For the job that does so. One record stands for all of its batches: one for each would itself have to be sent.
    pub async fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let Some(connection) = operation.authority().settings().audit_connection.clone() else {
            return Err(Error::internal("the audit log is sent nowhere"));
        };
        let judge = Judge::new(operation, state);
        let allowance = judge
            .for_job(&SystemJob::AuditFeed, Entry::new("audit/push").named(&connection.reference().to_string()))?;
        judge.permit_after_durable_record(allowance, Self { connection }).await
    }
}

impl Permit<PushAudit> {
    /// Reading the records that are to be sent.
    pub fn reading(&self) -> Permit<ReadAudit> {
        self.derive(ReadAudit)
    }

    /// Opening the Connection's credentials.
    pub fn connecting(&self) -> Permit<UseConnection> {
        self.derive(UseConnection { connection: self.connection.clone() })
    }
}

/// To copy the whole database.
pub struct BackUp;

impl BackUp {
    /// For a command on the server's own machine.
    pub async fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.for_job(&SystemJob::Host, Entry::new("ledger/backUp"))?;
        judge.permit_after_durable_record(allowance, Self).await
    }
}
