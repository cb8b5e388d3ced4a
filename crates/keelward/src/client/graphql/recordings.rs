//! Listing, searching, checking and ending recorded shells.

use anyhow::Result;
use serde::Serialize;

use super::{
    scalars::{Count, DateTime, Int},
    schema,
    variables::{ById, ByIdFields},
};
use crate::client::Client;

/// One recorded exec or attach.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    /// Names it in commands and in the audit log.
    pub id: String,
    /// `live`, `complete`, `interrupted`, `unopened` or `altered`.
    pub state: String,
    /// Who opened the shell.
    pub principal: String,
    /// The cluster of its pod.
    pub cluster: String,
    /// The namespace of its pod.
    pub namespace: String,
    /// The name of its pod.
    pub pod: String,
    /// Its container, if the client named one.
    pub container: String,
    /// `exec` or `attach`.
    pub kind: String,
    /// The command of an exec.
    pub command: Vec<String>,
    /// Whether it had a terminal.
    pub terminal: bool,
    /// When it was allowed.
    pub started_at: DateTime,
    /// When it ended, if that is known.
    pub ended_at: Option<DateTime>,
    /// The exit status of its command, if the cluster gave one.
    pub exit_status: Option<i32>,
    /// Why Keelward closed it, or why it did not open.
    pub end_reason: String,
    /// Its binary channels.
    pub transfers: Vec<Transfer>,
    /// The access request whose grant allowed it.
    pub access_request: String,
    /// The ID in its audit records.
    pub request_id: String,
}

/// A channel of which only the size and the hash are kept.
#[derive(cynic::QueryFragment, Serialize)]
pub struct Transfer {
    /// `stdin`, `stdout` or `stderr`.
    pub channel: String,
    /// How many bytes went over it.
    pub bytes: Int,
    /// Their SHA-256.
    pub sha256: String,
}

/// Which recordings count. One must match every field that is set.
#[derive(cynic::InputObject)]
pub struct RecordingFilter {
    /// The start of the period in which the shell was open.
    pub since: Option<DateTime>,
    /// The end of that period.
    pub until: Option<DateTime>,
    /// Who opened it.
    pub principal: Option<String>,
    /// The cluster of its pod.
    pub cluster: Option<String>,
    /// The namespace of its pod.
    pub namespace: Option<String>,
    /// The name of its pod.
    pub pod: Option<String>,
}

/// A recording that has the text of a search.
#[derive(cynic::QueryFragment, Serialize)]
pub struct RecordingMatch {
    /// The recording.
    pub recording: Recording,
    /// How far into it the first line with the text began.
    pub seconds: f64,
    /// That line.
    pub line: String,
    /// How many lines have the text.
    pub count: Int,
}

/// One part of a search.
#[derive(cynic::QueryFragment)]
pub struct RecordingSearch {
    /// Newest first.
    pub matches: Vec<RecordingMatch>,
    /// How many of the recordings have a binary channel, which is not searched.
    pub with_transfers: Count,
    /// What is wrong with each recording that could not be searched to its end.
    pub faults: Vec<String>,
    /// Where the next part begins, if there is one.
    pub next: Option<String>,
}

/// One part of a check of all recordings.
#[derive(Default, cynic::QueryFragment, Serialize)]
pub struct RecordingVerification {
    /// How many were checked.
    pub recordings: Count,
    /// Each sign that one was altered.
    pub faults: Vec<String>,
    /// Where the next part begins, if there is one.
    #[serde(skip)]
    pub next: Option<String>,
}

#[derive(cynic::QueryVariables)]
struct ListVariables<'a> {
    filter: &'a RecordingFilter,
    before: Option<&'a str>,
    first: Count,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ListVariables")]
struct RecordingsQuery {
    #[arguments(filter: $filter, before: $before, first: $first)]
    recordings: Vec<Recording>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ById")]
struct RecordingQuery {
    #[arguments(id: $id)]
    recording: Recording,
}

#[derive(cynic::QueryVariables)]
struct SearchVariables<'a> {
    text: &'a str,
    filter: &'a RecordingFilter,
    before: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "SearchVariables")]
struct SearchQuery {
    #[arguments(text: $text, filter: $filter, before: $before)]
    search_recordings: RecordingSearch,
}

#[derive(cynic::QueryVariables)]
struct VerifyVariables<'a> {
    before: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "VerifyVariables")]
struct VerifyQuery {
    #[arguments(before: $before)]
    verify_recordings: RecordingVerification,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ById")]
struct EndMutation {
    #[arguments(id: $id)]
    end_recording: Recording,
}

impl Client {
    /// Reads one page of recordings, newest first, that come before the one with the ID `before`.
    pub async fn recordings(
        &self,
        filter: &RecordingFilter,
        before: Option<&str>,
        first: usize,
    ) -> Result<Vec<Recording>> {
        let answer: RecordingsQuery = self.query(ListVariables { filter, before, first: Count(first) }).await?;
        Ok(answer.recordings)
    }

    /// Reads what is known of one recording.
    pub async fn recording(&self, id: &str) -> Result<Recording> {
        let answer: RecordingQuery = self.query(ById { id }).await?;
        Ok(answer.recording)
    }

    /// Does one part of a search.
    pub async fn search_recordings(
        &self,
        text: &str,
        filter: &RecordingFilter,
        before: Option<&str>,
    ) -> Result<RecordingSearch> {
        let answer: SearchQuery = self.query(SearchVariables { text, filter, before }).await?;
        Ok(answer.search_recordings)
    }

    /// Does one part of a check.
    pub async fn verify_recordings(&self, before: Option<&str>) -> Result<RecordingVerification> {
        let answer: VerifyQuery = self.query(VerifyVariables { before }).await?;
        Ok(answer.verify_recordings)
    }

    /// Ends the shell of a live recording.
    pub async fn end_recording(&self, id: &str) -> Result<Recording> {
        let answer: EndMutation = self.mutate(ById { id }).await?;
        Ok(answer.end_recording)
    }
}
