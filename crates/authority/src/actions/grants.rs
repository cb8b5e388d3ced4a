//! What was done under a just-in-time grant.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    AccessRequest, Error, Operation, Permit, Result, Right, Snapshot,
    judge::{Entry, Judge},
};

/// The action of the audit record that says how a change under a grant ended.
pub const RESULT_ACTION: &str = "gateway/result";
/// How the reason begins when a request is decided a second time, to be sent with the right to bind a stock role.
pub const STOCK_ROLE_REASON: &str = "it may bind the stock role";

const TOKEN_EXPIRES: &str = "done, with a token that expires at ";

/// How a cluster answered a change or a shell. Its text is a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteResult {
    /// It was carried out.
    Done,
    /// It made a token, which expires at this time.
    Token(Timestamp),
    /// It was accepted as a dry run.
    DryRun,
    /// It was turned down, and changed nothing.
    NotDone,
}

impl WriteResult {
    pub(super) fn to_reason(self, grant: &str) -> String {
        match self {
            Self::Done => format!("request {grant}: done"),
            Self::Token(end) => format!("request {grant}: {TOKEN_EXPIRES}{end}"),
            Self::DryRun => format!("request {grant}: dry run"),
            Self::NotDone => format!("request {grant}: not done"),
        }
    }

    /// Reads the `reason` of such a record, as the ID of the grant and the result.
    pub fn from_reason(reason: &str) -> Option<(&str, Self)> {
        let (grant, words) = reason.strip_prefix("request ")?.split_once(": ")?;
        let result = match words {
            "done" => Self::Done,
            "dry run" => Self::DryRun,
            "not done" => Self::NotDone,
            _ => Self::Token(words.strip_prefix(TOKEN_EXPIRES)?.parse().ok()?),
        };
        Some((grant, result))
    }
}

/// To see one access request, and read its requester's audit records from the time of its grant.
pub struct ReadGrantUse {
    /// The request.
    pub request: Arc<AccessRequest>,
}

impl ReadGrantUse {
    /// For whoever may end the request, and for reviewers and auditors. Anyone else is not told if it exists.
    pub fn permit(operation: &Operation, state: &Snapshot, id: &str) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let entry = Entry::new("request/read").named(id);
        let oversees = judge.allows(Right::ReviewAccess) || judge.allows(Right::ReadAudit);
        match state.records.requests.get(id) {
            Some(request) if oversees || request.is_revocable_by(operation, state) => {
                judge.permit_and_queue_record(judge.for_any_caller(entry)?, Self { request: request.clone() })
            }
            None if oversees => Err(Error::NotFound(format!("there is no request {id:?}"))),
            _ => Err(judge.refuse(entry, format!("there is no request {id:?} that you may see"))),
        }
    }
}
