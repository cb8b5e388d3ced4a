//! Connection objects, which hold the addresses and credentials that automation uses.

use anyhow::Result;

use super::{scalars::Json, schema};
use crate::client::Client;

#[derive(cynic::QueryVariables)]
struct ConnectionVariables<'a> {
    name: &'a str,
    reveal: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ConnectionVariables")]
struct ConnectionQuery {
    #[arguments(name: $name, reveal: $reveal)]
    connection: Json,
}

impl Client {
    /// A connection's spec. With `reveal`, a plugin that may use the connection also gets its credentials.
    pub async fn look_up_connection(&self, name: &str, reveal: bool) -> Result<Json> {
        let answer: ConnectionQuery = self.query(ConnectionVariables { name, reveal }).await?;
        Ok(answer.connection)
    }
}
