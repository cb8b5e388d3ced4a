//! The flags that every command accepts.

use anyhow::Result;

use crate::{
    client::{Client, Connection},
    output::Format,
};

/// What every command is given.
#[derive(clap::Args)]
pub struct Context {
    /// The format of the result
    #[arg(
        short,
        long,
        global = true,
        default_value = "text",
        value_name = "FORMAT",
        hide_possible_values = true,
        help = "text, json, jsonl or yaml. `audit list` and `review` also write csv"
    )]
    pub(super) output: Format,
    #[command(flatten)]
    pub(super) connection: Connection,
}

impl Context {
    /// A client with a token that is good at present.
    ///
    /// A command that may run for long asks for a client before each request, so that the login gets refreshed.
    pub(super) async fn client(&self) -> Result<Client> {
        self.connection.client().await
    }
}
