//! Reading what the server has kept: earlier policies, the audit log, and the whole database.

use crate::{
    Operation, Permit, Result, Right, Snapshot, SystemJob,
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
