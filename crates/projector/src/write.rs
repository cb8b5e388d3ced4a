//! Writing one step to a cluster.

use async_trait::async_trait;
use keelward_fleet::{Failure, Writer};
use keelward_kubernetes::rbac::{Found, Kind, expiry::put_mark, render};
use keelward_policy::rbac::Step;
use serde_json::Value;

use crate::{
    goal::Marks,
    mirror::Mirror,
    rounds::{Phase, StepWriter},
};

/// Writes steps to a cluster, and tells the mirror of each at once, without waiting for a watch.
pub(crate) struct ClusterWriter<'a> {
    pub writer: &'a Writer<'a>,
    pub mirror: &'a Mirror,
    pub marks: &'a Marks,
}

#[async_trait]
impl StepWriter for ClusterWriter<'_> {
    async fn write(&self, step: &Step, phase: Phase) -> Result<(), Failure> {
        let Some(mut object) = render(step) else { return self.delete(step).await };
        if let Step::Binding(id, _) = step
            && let Some(mark) = self.marks.get(id)
        {
            put_mark(&mut object, mark);
        }
        let Err(failure) = self.put(step, &object).await else { return Ok(()) };
        match (phase, failure.code()) {
            (Phase::Revoking, _) if failure.rules_out_replacing() => self.delete(step).await,
            // Someone has made an object of our name that refers to another Role, which cannot be edited.
            (Phase::Granting, Some(422)) => {
                self.delete(step).await?;
                self.put(step, &object).await
            }
            _ => Err(failure),
        }
    }
}

impl ClusterWriter<'_> {
    /// For RBAC objects a PUT also creates, and it drops whatever someone has added by hand.
    async fn put(&self, step: &Step, object: &Value) -> Result<(), Failure> {
        let kind = Kind::of(step);
        let url = format!("{}?fieldManager=keelward", kind.path(step.id()));
        let written: Found = self.writer.replace(&url, object).await?;
        self.mirror.wrote(kind, &written);
        Ok(())
    }

    async fn delete(&self, step: &Step) -> Result<(), Failure> {
        let kind = Kind::of(step);
        self.writer.delete_at_once(&kind.path(step.id())).await?;
        self.mirror.deleted(kind, step.id());
        Ok(())
    }
}
