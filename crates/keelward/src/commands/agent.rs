//! `keelward agent`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use keelward_fleet::kubeconfig::{self, Operator};

use crate::serve::{LogFormat, host_name, logging, raise_descriptor_limit, stop_signal};

/// The end of the help of `keelward agent`.
pub const VARIABLES: &str =
    "The server's URL and authority come from the cluster, where `keelward cluster add --agent` \
has put them.

Variables:
  HTTPS_PROXY, NO_PROXY  An HTTP proxy through which to reach the server
  KEELWARD_LOG           A log filter, such as debug";

// The flags of `keelward agent`.
#[derive(clap::Args)]
pub struct Options {
    /// A kubeconfig with the rights of the ServiceAccount keelward-agent [default: the pod's own ServiceAccount]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// A context of that kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
    /// A file to make once the server has admitted the agent, for a readiness probe
    #[arg(long, env = "KEELWARD_READY_FILE", value_name = "FILE")]
    ready_file: Option<PathBuf>,
    /// The form of the log on stderr
    #[arg(long, env = "KEELWARD_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

/// Runs until a signal comes.
pub async fn run(options: Options) -> Result<()> {
    logging::start(options.log_format);
    let stop = stop_signal()?;
    raise_descriptor_limit();
    let own = match &options.kubeconfig {
        Some(path) => Operator::connect(kubeconfig::read(Some(path))?, options.context).await?,
        None => Operator::in_cluster().context("outside a pod, give --kubeconfig")?,
    };
    Ok(keelward_agent::run(own, host_name(), options.ready_file, stop).await?)
}
