//! The binary: the server, and the command line that talks to it.

mod client;
mod commands;
mod input;
mod output;
mod serve;

use std::process::ExitCode;

use clap::Parser;

use self::{client::ApiError, commands::Cli, output::Finding};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parsers and GraphQL's resolvers recurse, within their limits, deeper than the default stack allows a debug build.
const STACK: usize = 8 << 20;

fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK).build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(Box::pin(cli.run()));
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Finding>() => ExitCode::from(1),
        Err(error) if output::is_unread(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::say(format!("error: {error:#}"));
            ExitCode::from(if error.downcast_ref().is_some_and(ApiError::is_refusal) { 1 } else { 2 })
        }
    }
}
