//! Opening a Connection's credentials.

use keelward_policy::{
    object::Key,
    syntax::{AutomationKind, PrincipalKind},
};

use crate::{Operation, Permit, Result, Right, Snapshot, judge::Judge};

/// To open the credentials of one Connection.
pub struct UseConnection {
    /// The Connection.
    pub connection: Key,
}

impl UseConnection {
    /// For a call that the server makes itself. It takes `connection:use`.
    pub async fn permit(operation: &Operation, state: &Snapshot, connection: &Key) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.by_policy(Right::UseConnection(&state.item(connection)))?;
        judge.permit_after_durable_record(allowance, Self { connection: connection.clone() }).await
    }

    /// For showing the credentials to the caller, who must also be a plugin.
    pub async fn permit_reveal(operation: &Operation, state: &Snapshot, connection: &Key) -> Result<Permit<Self>> {
        if !matches!(operation.principal()?.kind(), PrincipalKind::Automation { kind: AutomationKind::Plugin, .. }) {
            let why = "a connection's credentials are shown only to a plugin";
            return Err(Judge::new(operation, state).refuse_right(Right::UseConnection(&state.item(connection)), why));
        }
        Self::permit(operation, state, connection).await
    }
}
