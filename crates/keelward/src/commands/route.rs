//! The flags that say how a cluster and the server reach each other.

use anyhow::{Result, ensure};
use keelward_fleet::Proxy;
use keelward_policy::syntax::Duration;

use crate::client::graphql::installing::DirectRoute;

// What `cluster add`, `apply` and `manifest` share.
#[derive(clap::Args)]
#[command(next_help_heading = "Route")]
pub struct AgentFlags {
    /// Have agents in the cluster dial out to the server, which then holds no token for it
    #[arg(long)]
    pub agent: bool,
    /// The agents' image [default: the server's --agent-image. `apply` keeps the one that they have]
    #[arg(long, value_name = "IMAGE", conflicts_with = "no_deployment")]
    pub image: Option<String>,
    /// Leave out the agents' Deployment, to run `keelward agent` on a host beside the cluster
    #[arg(long)]
    pub no_deployment: bool,
    /// An http:// or socks5:// proxy from the server to the cluster, or an http:// one from the agents' pods to the server
    // It is parsed later, because clap would quote a bad value, password and all.
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
}

// What `cluster add` and `apply` share.
#[derive(clap::Args)]
#[command(next_help_heading = "Route")]
pub struct Route {
    #[command(flatten)]
    pub agents: AgentFlags,
    /// Where the server reaches the API server, if not at your kubeconfig's address. Later applies keep it
    #[arg(long, value_name = "URL", conflicts_with = "agent")]
    pub server_address: Option<String>,
    /// How long to wait for an agent to connect
    #[arg(long, value_name = "TIME", default_value = "5m")]
    pub timeout: Duration,
}

// What only `cluster apply` has.
#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Route")]
pub struct Undoing {
    /// Have the server connect to the cluster itself. It removes the agent, and forgets an earlier address or proxy
    #[arg(long, conflicts_with = "agent")]
    pub direct: bool,
    /// Stop using the proxy
    #[arg(long, conflicts_with = "proxy")]
    pub no_proxy: bool,
}

impl AgentFlags {
    /// The proxy, if one was given.
    pub fn proxy(&self) -> Result<Option<Proxy>> {
        Ok(self.proxy.as_deref().map(str::parse).transpose()?)
    }

    /// Refuses the flags that mean nothing without an agent.
    pub fn check_unused(&self) -> Result<()> {
        ensure!(self.image.is_none() && !self.no_deployment, "--image and --no-deployment go with --agent");
        Ok(())
    }
}

impl Route {
    /// What the server is told, for a cluster that it is to reach directly.
    pub fn for_server(&self, undoing: Undoing) -> Result<DirectRoute> {
        let proxy = match self.agents.proxy()? {
            Some(proxy) => Some(proxy.with_credentials().to_owned()),
            None if undoing.no_proxy => Some(String::new()),
            None => None,
        };
        Ok(DirectRoute { server_address: self.server_address.clone(), proxy, afresh: undoing.direct })
    }
}
