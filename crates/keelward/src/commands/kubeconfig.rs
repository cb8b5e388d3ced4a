//! Kubeconfigs, and the exec plugin that keeps secrets out of them.

use std::{
    env,
    path::{self, PathBuf},
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use keelward_fleet::kubeconfig::{self, EXEC_API};
use keelward_policy::syntax::{Duration, Name, Reference};
use serde_json::{Value, json};

use super::Context;
use crate::{
    client::{
        Client,
        graphql::{
            clusters::{ClusterEndpoint, DirectEndpoint},
            identity::LimitInput,
        },
        saved::Logins,
    },
    output::{Cell, Format, say},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a kubeconfig for the clusters in which you have a right. It holds no secret unless you ask for that
    Kubeconfig {
        /// Just this one
        #[arg(long, value_name = "NAME")]
        cluster: Option<Name>,
        /// The contexts' default namespace
        #[arg(short, long)]
        namespace: Option<Name>,
        /// Put the token in the file, in place of the exec plugin
        #[arg(long)]
        embed_token: bool,
        /// Sign in to the clusters themselves, past the gateway
        #[arg(long)]
        direct: bool,
        #[command(flatten)]
        narrowing: Narrowing,
    },
    /// The exec plugin that kubectl runs
    #[command(hide = true)]
    Credential {
        #[arg(long, value_name = "CLUSTER")]
        direct: Option<Name>,
    },
}

/// What `--read-only` stands for. It shows no Secret's values, and opens no shell.
const READ_ONLY_ROLE: &str = "keelward-builtin/platform-reader";

// The flags that put a narrowed token in the file.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("narrowed").conflicts_with("direct"))]
pub struct Narrowing {
    /// Put a new token in the file, which can do only what both you and this Role can. --cluster and -n narrow it too
    #[arg(long, value_name = "ROLE", group = "narrowed")]
    only: Option<Reference>,
    /// Short for --only platform-reader
    #[arg(long, group = "narrowed")]
    read_only: bool,
    /// How long that token lasts [default: 24h]
    #[arg(long, value_name = "TIME", requires = "narrowed")]
    ttl: Option<Duration>,
    /// What that token is for, which its audit records say
    #[arg(long, requires = "narrowed")]
    description: Option<String>,
}

impl Narrowing {
    /// A client with a new narrowed token, if one was asked for.
    async fn client(self, own: &Client, cluster: Option<&Name>, namespace: Option<&Name>) -> Result<Option<Client>> {
        let role = if self.read_only { Some(READ_ONLY_ROLE.parse()?) } else { self.only };
        let Some(role) = role else { return Ok(None) };
        let only = LimitInput::new(&role, cluster, namespace);
        let ttl = self.ttl.map(|ttl| ttl.to_string());
        let new = own.create_token(None, ttl.as_deref(), &self.description.unwrap_or_default(), Some(only)).await?;
        let (id, end) = (new.token.id.cell(), new.token.expires_at.cell());
        say(format!(
            "the kubeconfig holds a token that works until {end}; to end it sooner: keelward token revoke {id}"
        ));
        Ok(Some(Client { server: own.server.clone(), token: new.secret }))
    }
}

impl Command {
    /// Runs `kubeconfig` or `credential`.
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.client().await?;
        match self {
            Self::Kubeconfig { cluster, namespace, embed_token, direct, narrowing } => {
                let narrowed = narrowing.client(&client, cluster.as_ref(), namespace.as_ref()).await?;
                let embed_token = embed_token || narrowed.is_some();
                let client = narrowed.unwrap_or(client);
                let clusters = match &cluster {
                    Some(name) => vec![client.cluster_endpoint(name).await?],
                    None => client.cluster_endpoints().await?,
                };
                ensure!(!clusters.is_empty(), "no cluster is registered yet; add one with `keelward cluster add`");

                let writer = KubeconfigWriter { context, client: &client, embed_token, direct };
                context.output.document(&writer.write(&clusters, namespace.as_ref()).await?)
            }
            Self::Credential { direct: Some(cluster) } => {
                let direct = client.direct_token(&cluster).await?;
                print_exec_credential(&direct.token, Some(direct.expires_at.0))
            }
            Self::Credential { direct: None } => print_exec_credential(&client.token, saved_expiry(&client)?),
        }
    }
}

/// Writes a kubeconfig with one context for each cluster.
struct KubeconfigWriter<'a> {
    context: &'a Context,
    client: &'a Client,
    /// Whether the file holds tokens, in place of the exec plugin.
    embed_token: bool,
    /// Whether the file leads to the clusters' own API servers, in place of the gateway.
    direct: bool,
}

impl KubeconfigWriter<'_> {
    async fn write(&self, clusters: &[ClusterEndpoint], namespace: Option<&Name>) -> Result<Value> {
        let mut contexts = Vec::new();
        for cluster in clusters {
            let name = &cluster.name;
            let user = self.user(name).await?;
            if self.direct {
                contexts.push((format!("{name}-direct"), direct_endpoint(&cluster.direct), user));
            } else {
                contexts.push((name.clone(), self.gateway_endpoint(name), user));
            }
        }
        Ok(kubeconfig::assemble(contexts, namespace))
    }

    fn gateway_endpoint(&self, cluster: &str) -> Value {
        let server = &self.client.server;
        kubeconfig::endpoint(&format!("{}/k8s/{cluster}", server.url), server.ca.as_deref())
    }

    /// The `user` entry, which says how kubectl gets its token for a cluster.
    async fn user(&self, cluster: &str) -> Result<Value> {
        if !self.embed_token {
            return self.exec_plugin(cluster);
        }
        let token =
            if self.direct { self.client.direct_token(cluster).await?.token } else { self.client.token.clone() };
        Ok(json!({"token": token}))
    }

    fn exec_plugin(&self, cluster: &str) -> Result<Value> {
        // By its bare name where that works, so that the file can be handed to colleagues.
        let command = if which::which("keelward").is_ok() { PathBuf::from("keelward") } else { env::current_exe()? };

        let mut flags = Vec::new();
        if let Some(ca_file) = &self.context.connection.ca_file {
            flags.push(format!("--ca-file={}", path::absolute(ca_file)?.display()));
        }
        if self.direct {
            flags.push(format!("--direct={cluster}"));
        }
        Ok(kubeconfig::plugin(&command.to_string_lossy(), &self.client.server.url, flags))
    }
}

fn direct_endpoint(direct: &DirectEndpoint) -> Value {
    let mut endpoint = kubeconfig::endpoint(&direct.server, direct.certificate_authority.as_deref());
    if let Some(host) = &direct.tls_server_name {
        endpoint["tls-server-name"] = json!(host);
    }
    endpoint
}

/// When the client's token expires. That is known only if it is the saved login's, and not one from the environment.
fn saved_expiry(client: &Client) -> Result<Option<Timestamp>> {
    match Logins::read()?.tokens(&client.server) {
        Some(saved) if saved.access == client.token => Ok(Some(saved.expires_at)),
        _ => Ok(None),
    }
}

/// Prints the answer that kubectl expects of an exec plugin. It is JSON whatever `-o` says.
fn print_exec_credential(token: &str, expires_at: Option<Timestamp>) -> Result<()> {
    let mut status = json!({"token": token});
    // Kubernetes writes times in whole seconds, and never as null, on which the Python client fails.
    if let Some(expires_at) = expires_at {
        status["expirationTimestamp"] = Value::String(format!("{expires_at:.0}"));
    }
    let credential =
        json!({"apiVersion": EXEC_API, "kind": "ExecCredential", "spec": {"interactive": false}, "status": status});
    Format::Json.document(&credential)
}
