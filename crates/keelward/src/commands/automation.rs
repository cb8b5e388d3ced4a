//! The commands for automation: playbooks, the catalogue and connections.

use anyhow::Result;

use super::{Context, catalogue::Catalogue, named::Named, playbook::Playbook};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run playbooks, and follow their runs
    #[command(subcommand)]
    Playbook(Playbook),
    /// Push and search configs, components and checks
    #[command(subcommand)]
    Catalogue(Catalogue),
    /// Look up a connection
    Connection {
        #[command(flatten)]
        name: Named,
        /// With its credentials: for a plugin that may use it
        #[arg(long)]
        reveal: bool,
    },
}

impl Command {
    /// Runs `playbook`, `catalogue` or `connection`.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Playbook(command) => command.run(context).await,
            Self::Catalogue(command) => command.run(context).await,
            Self::Connection { name, reveal } => {
                let reference = name.into_reference().to_string();
                let spec = context.client().await?.look_up_connection(&reference, reveal).await?;
                context.output.document(&spec.0)
            }
        }
    }
}
