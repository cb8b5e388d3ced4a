//! Kubeconfigs, and the exec plugin that keeps secrets out of them.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use keelward_fleet::kubeconfig::{self, EXEC_API, assemble, endpoint};
use keelward_policy::syntax::Name;
use serde_json::{Value, json};

use super::Context;
use crate::{
    client::{Client, saved::Logins},
    output::{Format, cell, each},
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
    },
    /// The exec plugin that kubectl runs
    #[command(hide = true)]
    Credential {
        #[arg(long, value_name = "CLUSTER")]
        direct: Option<Name>,
    },
}

async fn direct_token(client: &Client, cluster: &str) -> Result<Value> {
    client
        .call(
            "mutation($cluster: String!) { directToken(cluster: $cluster) { token expiresAt } }",
            json!({"cluster": cluster}),
        )
        .await
}

/// The exec plugin's answer.
async fn credential(client: &Client, direct: Option<Name>) -> Result<Value> {
    let (token, expires_at) = match direct {
        Some(cluster) => {
            let mut made = direct_token(client, &cluster).await?;
            (made["token"].take(), Some(serde_json::from_value::<Timestamp>(made["expiresAt"].take())?))
        }
        None => {
            let saved = Logins::read()?.tokens(&client.server).filter(|saved| saved.access == client.token);
            (json!(client.token), saved.map(|saved| saved.expires_at))
        }
    };
    let mut status = json!({"token": token});
    // Kubernetes writes times in whole seconds, and never as null, on which the Python client fails.
    if let Some(expires_at) = expires_at {
        status["expirationTimestamp"] = format!("{expires_at:.0}").into();
    }
    Ok(json!({"apiVersion": EXEC_API, "kind": "ExecCredential", "spec": {"interactive": false}, "status": status}))
}

fn plugin(context: &Context, client: &Client, direct: Option<&str>) -> Result<Value> {
    // By its bare name where that works, so that the file can be handed to colleagues.
    let command = if which::which("keelward").is_ok() { "keelward".into() } else { std::env::current_exe()? };
    let ca_file = context.connection.ca_file.as_ref().map(std::path::absolute).transpose()?;
    let flags = [
        ca_file.map(|path| format!("--ca-file={}", path.display())),
        direct.map(|cluster| format!("--direct={cluster}")),
    ];
    Ok(kubeconfig::plugin(&command.to_string_lossy(), &client.server.url, flags.into_iter().flatten()))
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.client().await?;
        let (cluster, namespace, embed_token, direct) = match self {
            Self::Kubeconfig { cluster, namespace, embed_token, direct } => (cluster, namespace, embed_token, direct),
            Self::Credential { direct } => return Format::Json.document(&credential(&client, direct).await?),
        };
        let fields = "name direct { server certificateAuthority tlsServerName }";
        let clusters = match &cluster {
            Some(name) => json!([client
                .call(
                    &format!("query($name: String!) {{ cluster(name: $name) {{ {fields} }} }}"),
                    json!({"name": name})
                )
                .await?]),
            None => client.call(&format!("{{ clusters {{ {fields} }} }}"), json!({})).await?,
        };
        let mut contexts = Vec::new();
        for cluster in each(&clusters) {
            let (name, own) = (cell(&cluster["name"]), &cluster["direct"]);
            let mut endpoint = match direct {
                true => endpoint(&cell(&own["server"]), own["certificateAuthority"].as_str()),
                false => endpoint(&format!("{}/k8s/{name}", client.server.url), client.server.ca.as_deref()),
            };
            own["tlsServerName"]
                .as_str()
                .filter(|_| direct)
                .into_iter()
                .for_each(|host| endpoint["tls-server-name"] = host.into());
            let user = match (embed_token, direct) {
                (true, true) => json!({"token": direct_token(&client, &name).await?["token"]}),
                (true, false) => json!({"token": client.token}),
                (false, _) => plugin(context, &client, direct.then_some(&name))?,
            };
            contexts.push((if direct { format!("{name}-direct") } else { name }, endpoint, user));
        }
        ensure!(!contexts.is_empty(), "no cluster is registered yet; add one with `keelward cluster add`");
        context.output.document(&assemble(contexts, namespace.as_ref()))
    }
}
