//! Sending a query or a mutation, and reading its answer.

use std::collections::HashSet;

use anyhow::{Context, Result};
use cynic::{
    QueryFragment, QueryVariables,
    queries::{OperationType, build_executable_document},
    schema::{MutationRoot, QueryRoot},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::client::Client;

/// What the user is told when an answer does not fit the schema that this binary was built with.
pub(super) const UNREADABLE_ANSWER: &str = "the server's answer cannot be read; is it of a newer version?";

#[derive(Serialize)]
struct Request<Variables> {
    query: String,
    variables: Variables,
}

#[derive(Deserialize)]
struct Response<Root> {
    data: Option<Root>,
}

impl Client {
    /// Runs the query that `Root` describes.
    pub(super) async fn query<Root, Variables>(&self, variables: Variables) -> Result<Root>
    where
        Root: QueryFragment + DeserializeOwned,
        Root::SchemaType: QueryRoot,
        Variables: QueryVariables<Fields = Root::VariablesFields> + Serialize,
    {
        let query = document::<Root, Variables>(OperationType::Query);
        self.execute(Request { query, variables }).await
    }

    /// Runs the mutation that `Root` describes.
    pub(super) async fn mutate<Root, Variables>(&self, variables: Variables) -> Result<Root>
    where
        Root: QueryFragment + DeserializeOwned,
        Root::SchemaType: MutationRoot,
        Variables: QueryVariables<Fields = Root::VariablesFields> + Serialize,
    {
        let query = document::<Root, Variables>(OperationType::Mutation);
        self.execute(Request { query, variables }).await
    }

    async fn execute<Root: DeserializeOwned>(&self, request: Request<impl Serialize>) -> Result<Root> {
        let body = self.post_graphql(&request).await?;
        let response: Response<Root> = serde_json::from_value(body).context(UNREADABLE_ANSWER)?;
        response.data.context("the server's answer has no data")
    }
}

/// The text of an operation, which is left without a name.
///
/// The server writes an operation's name into the audit log. cynic's own builders would name it after the Rust struct,
/// so that a record said `mutation LockMutation lock` in place of `mutation lock`.
fn document<Root: QueryFragment, Variables: QueryVariables>(kind: OperationType) -> String {
    build_executable_document::<Root, Variables>(kind, None, HashSet::new(), None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::graphql::schema;

    #[derive(cynic::QueryFragment, Serialize)]
    #[cynic(graphql_type = "Mutation")]
    struct SignOutMutation {
        sign_out: bool,
    }

    #[test]
    fn an_operation_has_no_name_for_the_audit_log_to_record() {
        let text = document::<SignOutMutation, ()>(OperationType::Mutation);
        assert_eq!(text.split_whitespace().collect::<String>(), "mutation{signOut}");
    }
}
