//! The command line.

mod adopt;
mod audit;
mod automation;
mod cluster;
mod desk;
mod diff;
mod generate;
mod helm;
mod host;
mod kubeconfig;
mod login;
mod policy;
mod question;
mod request;
mod review;
mod token;
mod wait;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{client::Connection, output::Format, serve};

/// One access policy that holds on every path into every Kubernetes cluster.
#[derive(Parser)]
#[command(
    name = "keelward",
    version,
    after_help = "A login is saved in KEELWARD_CONFIG_DIR, or else in the user's configuration folder.\nExit status: 0 done or allowed, 1 refused or a finding, 2 bad input or failure."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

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
        help = "text, json, jsonl or yaml"
    )]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

impl Context {
    async fn client(&self) -> Result<crate::client::Client> {
        self.connection.client().await
    }

    /// Runs one operation on the server.
    async fn call(&self, operation: &str, variables: serde_json::Value) -> Result<serde_json::Value> {
        self.client().await?.call(operation, variables).await
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    #[command(after_help = serve::VARIABLES)]
    Serve(Box<serve::Options>),
    #[command(flatten)]
    Login(login::Command),
    #[command(flatten)]
    Kubeconfig(kubeconfig::Command),
    /// Register clusters and look after them
    #[command(subcommand)]
    Cluster(cluster::Command),
    #[command(flatten)]
    Policy(policy::Command),
    #[command(flatten)]
    Review(review::Command),
    #[command(flatten)]
    Diff(diff::Command),
    #[command(flatten)]
    Adopt(adopt::Command),
    /// Add custom resources to the catalogue
    #[command(subcommand)]
    Action(generate::Command),
    /// Ask for access just in time, and answer others
    #[command(subcommand)]
    Request(request::Command),
    #[command(flatten)]
    Token(token::Command),
    /// Read and check the audit log
    #[command(subcommand)]
    Audit(audit::Command),
    /// Manage Helm releases, through the server
    #[command(subcommand)]
    Helm(helm::Command),
    #[command(flatten)]
    Automation(automation::Command),
    #[command(flatten)]
    Host(host::Command),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        let context = &self.context;
        match self.command {
            Command::Serve(options) => serve::run(*options).await,
            Command::Login(command) => command.run(context).await,
            Command::Kubeconfig(command) => command.run(context).await,
            Command::Cluster(command) => command.run(context).await,
            Command::Policy(command) => command.run(context).await,
            Command::Review(command) => command.run(context).await,
            Command::Diff(command) => command.run(context).await,
            Command::Adopt(command) => command.run(context).await,
            Command::Action(command) => command.run(context).await,
            Command::Request(command) => command.run(context).await,
            Command::Token(command) => command.run(context).await,
            Command::Audit(command) => command.run(context).await,
            Command::Helm(command) => command.run(context).await,
            Command::Automation(command) => command.run(context).await,
            Command::Host(command) => command.run(context).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "keelward", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
        }
    }
}
