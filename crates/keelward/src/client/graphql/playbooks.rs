//! Starting, approving and following the runs of playbooks.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::{
    scalars::{Count, DateTime, StringMap},
    schema,
    variables::{ById, ByIdFields},
};
use crate::client::Client;

/// One run of a playbook.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlaybookRun {
    /// What to approve, cancel or follow it by.
    pub id: String,
    /// The playbook that is run.
    pub playbook: String,
    /// The parameters that it runs with.
    pub parameters: StringMap,
    /// The catalogue item that it runs against, as `type/id`.
    pub target: Option<String>,
    /// Who started it.
    pub started_by: String,
    /// The first of those who led to it, when automation started it.
    pub acting_for: Option<String>,
    /// When it was started.
    pub started_at: DateTime,
    /// Who approved it.
    pub approved_by: Option<String>,
    /// Who cancelled it during a step that had to finish first.
    pub cancelled_by: Option<String>,
    /// How far it has come.
    pub state: RunState,
    /// Why it did not succeed.
    pub error: Option<String>,
    /// When it ended, if it has.
    pub finished_at: Option<DateTime>,
    /// Its steps, in order.
    pub steps: Vec<RunStep>,
}

/// One step of a run.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunStep {
    /// The step's name in the playbook.
    pub name: String,
    /// How far it has come.
    pub state: RunState,
    /// What it did, or why it failed.
    pub message: String,
}

/// How far a run or a step has come.
#[derive(PartialEq, Eq, cynic::Enum)]
#[cynic(rename_all = "PascalCase")]
pub enum RunState {
    /// A run waits for approval, and a step for its turn.
    Waiting,
    /// It is under way.
    Running,
    /// It finished without an error.
    Succeeded,
    /// It ended with an error.
    Failed,
    /// Someone cancelled it.
    Cancelled,
    /// Its server stopped while it was running.
    Interrupted,
    /// A state that only a newer server knows.
    #[cynic(fallback)]
    Other(String),
}

/// Writes the state as the server spells it.
impl fmt::Display for RunState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(cynic::QueryVariables)]
struct RunVariables<'a> {
    playbook: &'a str,
    parameters: Option<&'a StringMap>,
    target: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "RunVariables")]
struct RunMutation {
    #[arguments(playbook: $playbook, parameters: $parameters, target: $target)]
    run_playbook: PlaybookRun,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ById")]
struct ApproveMutation {
    #[arguments(id: $id)]
    approve_run: PlaybookRun,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ById")]
struct CancelMutation {
    #[arguments(id: $id)]
    cancel_run: PlaybookRun,
}

#[derive(cynic::QueryVariables)]
struct RejectVariables<'a> {
    id: &'a str,
    reason: &'a str,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "RejectVariables")]
struct RejectMutation {
    #[arguments(id: $id, reason: $reason)]
    reject_run: PlaybookRun,
}

#[derive(cynic::QueryVariables)]
struct RunQueryVariables<'a> {
    id: &'a str,
    wait: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "RunQueryVariables")]
struct RunQuery {
    #[arguments(id: $id, wait: $wait)]
    playbook_run: PlaybookRun,
}

#[derive(cynic::QueryVariables)]
struct RunsVariables<'a> {
    playbook: Option<&'a str>,
    first: Count,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "RunsVariables")]
struct RunsQuery {
    #[arguments(playbook: $playbook, first: $first)]
    playbook_runs: Vec<PlaybookRun>,
}

impl Client {
    /// Starts a run, which goes on by itself. `target` is the ID or the name of a catalogue item.
    pub async fn run_playbook(
        &self,
        playbook: &str,
        parameters: &StringMap,
        target: Option<&str>,
    ) -> Result<PlaybookRun> {
        let answer: RunMutation = self.mutate(RunVariables { playbook, parameters: Some(parameters), target }).await?;
        Ok(answer.run_playbook)
    }

    /// Lets a waiting run go ahead.
    pub async fn approve_run(&self, id: &str) -> Result<PlaybookRun> {
        let answer: ApproveMutation = self.mutate(ById { id }).await?;
        Ok(answer.approve_run)
    }

    /// Ends a run that waits for approval.
    pub async fn reject_run(&self, id: &str, reason: &str) -> Result<PlaybookRun> {
        let answer: RejectMutation = self.mutate(RejectVariables { id, reason }).await?;
        Ok(answer.reject_run)
    }

    /// Stops a run.
    pub async fn cancel_run(&self, id: &str) -> Result<PlaybookRun> {
        let answer: CancelMutation = self.mutate(ById { id }).await?;
        Ok(answer.cancel_run)
    }

    /// A run as it is at present.
    pub async fn playbook_run(&self, id: &str) -> Result<PlaybookRun> {
        let answer: RunQuery = self.query(RunQueryVariables { id, wait: false }).await?;
        Ok(answer.playbook_run)
    }

    /// A run after its next change, or after ten seconds if there is none.
    pub async fn playbook_run_after_change(&self, id: &str) -> Result<PlaybookRun> {
        let answer: RunQuery = self.query(RunQueryVariables { id, wait: true }).await?;
        Ok(answer.playbook_run)
    }

    /// The latest runs that the caller may see, newest first.
    pub async fn playbook_runs(&self, playbook: Option<&str>, first: Count) -> Result<Vec<PlaybookRun>> {
        let answer: RunsQuery = self.query(RunsVariables { playbook, first }).await?;
        Ok(answer.playbook_runs)
    }
}
