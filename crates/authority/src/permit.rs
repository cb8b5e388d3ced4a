//! Permission as a value.

use std::ops::Deref;

use crate::{
    Error, Operation, Result, Sequel,
    audit::{Container, Outcome, Record, clip},
    judge::{Allowance, Judge},
};

/// Proof that an action was allowed and recorded. It holds the action, and so what it permits, which can be read
/// through it and never changed.
#[must_use]
pub struct Permit<A> {
    action: A,
    operation: Operation,
}

impl<A> Permit<A> {
    /// The operation that it was given to.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// A permit for a step that this one includes. It has no record of its own.
    pub(crate) fn derive<B>(&self, action: B) -> Permit<B> {
        Permit { action, operation: self.operation.clone() }
    }
}

impl<A> Deref for Permit<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.action
    }
}

/// When an action's audit record must have been written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// Soon after. This is for reading.
    Queued,
    /// Before the action begins. This is for a change, or a look at a secret.
    Durable,
}

/// An action that was allowed, and is not on record yet. It opens nothing until [`Decision::record`] makes a permit
/// of it, so input can still be checked in between.
#[must_use]
pub struct Decision<A> {
    action: A,
    operation: Operation,
    record: Record,
    durability: Durability,
}

impl<A> Decision<A> {
    /// Adds a note to the record, such as the ID of what is about to be made.
    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.record.reason = reason.into();
        self
    }

    /// Names in the record the object that is to be created.
    pub fn name_object(&mut self, name: &str) {
        self.record.name = clip(name);
    }

    /// Names in the record the container that is to be added.
    pub fn name_container(&mut self, container: &Container) {
        self.record.set_container(container);
    }

    /// Records that the action is refused after all, and hands the error back.
    pub fn refuse(self, error: Error) -> Error {
        let record = Record { outcome: Outcome::Refused, binding: String::new(), ..self.record };
        self.operation.record_error(record, error)
    }

    /// What is needed to record what follows from the action, such as the end of a stream that it opens.
    pub fn sequel(&self) -> Sequel {
        Sequel::new(self.operation.clone(), self.record.clone())
    }

    /// Writes the audit record, and gives the permit. It waits for the write only if the action needs that.
    pub async fn record(self) -> Result<Permit<A>> {
        match self.durability {
            Durability::Queued => self.operation.queue_record(self.record)?,
            Durability::Durable => self.operation.write_record(self.record).await?,
        }
        Ok(Permit { action: self.action, operation: self.operation })
    }
}

impl<A> Deref for Decision<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.action
    }
}

impl Judge<'_> {
    pub(crate) fn decision<A>(&self, allowance: Allowance, action: A, durability: Durability) -> Decision<A> {
        Decision { action, operation: self.operation.clone(), record: allowance.record, durability }
    }

    pub(crate) fn permit_and_queue_record<A>(&self, allowance: Allowance, action: A) -> Result<Permit<A>> {
        self.queue_record(allowance)?;
        Ok(Permit { action, operation: self.operation.clone() })
    }

    pub(crate) async fn permit_after_durable_record<A>(&self, allowance: Allowance, action: A) -> Result<Permit<A>> {
        self.decision(allowance, action, Durability::Durable).record().await
    }

    pub(crate) fn queue_record(&self, allowance: Allowance) -> Result<()> {
        self.operation.queue_record(allowance.record)
    }

    /// The same, however many requests the caller has sent.
    pub(crate) fn queue_uncounted_record(&self, allowance: Allowance) -> Result<()> {
        self.operation.authority().audit.queue(allowance.record)
    }
}
