//! A change being made.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::commit::{SecretEdit, SecretName};
use crate::{
    Operation, Records, Result, Snapshot, State,
    audit::Record,
    judge::{Allowance, Judge},
};

/// A change being made to the ledger. If one of its methods fails, the whole draft must be dropped.
pub struct Draft<'a> {
    pub(super) operation: &'a Operation,
    pub(super) base: Snapshot,
    pub(super) now: Timestamp,
    pub(super) records: Records,
    /// The state that `records` compiles to, once that has been asked for.
    pub(super) next: Option<Arc<State>>,
    /// Whether policy objects were edited since the rules for the policy as a whole were applied.
    pub(super) has_unchecked_objects: bool,
    pub(super) summary: String,
    pub(super) secrets: Vec<SecretEdit>,
    pub(super) audit: Vec<Record>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(operation: &'a Operation, base: Snapshot) -> Self {
        Self {
            operation,
            now: Timestamp::now(),
            records: base.records.clone(),
            base,
            next: None,
            has_unchecked_objects: false,
            summary: String::new(),
            secrets: Vec::new(),
            audit: Vec::new(),
        }
    }

    /// A draft on the current state that no ledger will take, for trying a change out.
    pub fn rehearsal(operation: &'a Operation) -> Result<Self> {
        Ok(Self::new(operation, operation.state()?))
    }

    /// The state that it began from.
    pub fn base(&self) -> &Snapshot {
        &self.base
    }

    /// Describes a change to the written policy, for its history.
    pub fn summarize(&mut self, summary: String) {
        self.summary = summary;
    }

    pub(super) fn judge(&self) -> Judge<'_> {
        Judge::new(self.operation, &self.base)
    }

    /// Keeps an allowance's record for the commit, with a note, and opens the tables.
    pub(super) fn edit(&mut self, allowance: Allowance, reason: impl Into<String>) -> &mut Records {
        self.audit.push(Record { reason: reason.into(), ..allowance.record });
        self.records_mut()
    }

    /// Opens the tables, for an edit that is on record already.
    pub(super) fn records_mut(&mut self) -> &mut Records {
        self.next = None;
        &mut self.records
    }

    pub(super) fn set_secret(&mut self, name: SecretName, value: Option<Value>) {
        self.secrets.push(SecretEdit { name, value });
    }
}
