//! The record of one run. These types are a stored format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use keelward_authority::{Operation, Right, Verb, actions::RunFacts};
use keelward_policy::{
    object::{Key, PlaybookSpec},
    syntax::Principal,
};
use serde::{Deserialize, Serialize};

use crate::catalogue::entry::Entry;

/// How far a run, or one of its steps, has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunState {
    /// A run waits for approval, and a step for its turn.
    Waiting,
    /// It is under way.
    Running,
    /// It is over, and all went well.
    Succeeded,
    /// A step failed, or was refused.
    Failed,
    /// Someone cancelled it, nobody approved it, or the run that started it has ended.
    Cancelled,
    /// Its server stopped. The step that was running is not repeated.
    Interrupted,
}

/// What became of one step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Its name in the playbook.
    pub name: String,
    /// How far it has come.
    pub state: RunState,
    /// What it did, or why it failed. What it read is not kept.
    pub message: String,
}

/// One run of a playbook.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// No other run has it.
    pub id: String,
    /// The playbook that its steps act as.
    pub playbook: Key,
    /// The playbook as it stood at the start. That is what gets approved, and what runs.
    pub spec: PlaybookSpec,
    /// The value of each of the playbook's parameters.
    pub parameters: BTreeMap<String, String>,
    /// The catalogue item that it is run against, as it stood at the start.
    pub target: Option<Entry>,
    /// Who started it, last, after whoever and whatever led to that.
    pub chain: Vec<Principal>,
    /// The ID of the run of which this is a step.
    pub parent: Option<String>,
    /// When it was asked for.
    pub started_at: Timestamp,
    /// Who approved it, if it needed that.
    pub approved_by: Option<Principal>,
    /// How far it has come.
    pub state: RunState,
    /// One for each step of `spec`, in the same order.
    pub steps: Vec<Step>,
    /// Who cancelled it during a step that had to finish first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancelled_by: Option<String>,
    /// Why it ended, unless it succeeded.
    pub error: Option<String>,
    /// When it ended.
    pub finished_at: Option<Timestamp>,
}

impl Run {
    /// Whether it has ended, in any way.
    pub fn is_over(&self) -> bool {
        !matches!(self.state, RunState::Waiting | RunState::Running)
    }

    /// Whether to offer the caller to approve it. This permits nothing.
    pub fn can_approve(&self, operation: &Operation) -> bool {
        self.state == RunState::Waiting && self.facts().may_approve(operation, &operation.authority().last_known())
    }

    /// Whether to offer the caller to cancel it. This permits nothing.
    pub fn can_cancel(&self, operation: &Operation) -> bool {
        !self.is_over()
            && self.cancelled_by.is_none()
            && self.facts().may_cancel(operation, &operation.authority().last_known())
    }

    /// Whether the caller may be shown what its steps say, as its approvers and its playbook's readers may.
    pub fn can_see_steps(&self, operation: &Operation) -> bool {
        let state = operation.authority().last_known();
        self.facts().may_approve(operation, &state)
            || operation.allows(&state, Right::Item(Verb::Read, &state.item(&self.playbook)))
    }

    pub(super) fn facts(&self) -> RunFacts<'_> {
        RunFacts {
            id: &self.id,
            playbook: &self.playbook,
            target: self.target.as_ref().map(Entry::as_item),
            chain: &self.chain,
        }
    }

    /// Ends the run, and the step that is under way with it.
    pub(super) fn end(&mut self, state: RunState, error: Option<String>) {
        for step in &mut self.steps {
            if step.state == RunState::Running {
                step.state = state;
                step.message = error.clone().unwrap_or_default();
            }
        }
        self.state = state;
        self.error = error;
        self.finished_at = Some(Timestamp::now());
    }

    /// Ends the run, unless a step is changing a cluster. Nothing could stop that, so the run goes on until it is known
    /// what came of the step.
    pub(super) fn cancel(&mut self, by: &str, why: String) {
        let under_way = self.steps.iter().position(|step| step.state == RunState::Running);
        let spec = under_way.map(|index| &self.spec.steps[index]);
        if spec.is_some_and(|spec| spec.kubernetes.is_some() || spec.helm_rollback.is_some()) {
            self.cancelled_by.get_or_insert_with(|| by.to_owned());
            return;
        }
        self.end(RunState::Cancelled, Some(why));
        if let Some(index) = under_way {
            self.steps[index].message += "; what it had begun may still take effect";
        }
    }

    /// Cancels a run for which [`is_orphaned`](super::storage::is_orphaned) holds.
    pub(super) fn end_as_orphan(&mut self) {
        self.cancel("the run that started it", "the run that started it has ended".into());
    }
}
