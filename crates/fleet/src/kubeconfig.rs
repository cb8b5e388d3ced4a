//! Kubeconfigs: an operator's own, used once and never kept, and those that Keelward writes.

use std::path::Path;

use keelward_policy::{
    Invalid,
    load::{Source, parse_documents},
};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use keelward_policy::syntax::Name;
use serde_json::{Value, json};

use crate::{Endpoint, Failure, causes};

pub const EXEC_API: &str = "client.authentication.k8s.io/v1";

pub struct Operator {
    pub client: Client,
    pub endpoint: Endpoint,
}

/// A parser's message may quote the file, which holds credentials, so only the line is passed on.
fn parse(source: &Source) -> Result<Kubeconfig, Invalid> {
    let documents = parse_documents::<Kubeconfig>(source).map_err(|problem| {
        let line = problem.position.map(|position| format!(" (line {})", position.line)).unwrap_or_default();
        Invalid::new(format!("{} is not a valid kubeconfig{line}", source.name))
    })?;
    documents.into_iter().try_fold(Kubeconfig::default(), Kubeconfig::merge).map_err(invalid)
}

fn invalid(error: impl std::error::Error) -> Invalid {
    Invalid::new(format!("the kubeconfig cannot be used: {}", causes(&error)))
}

/// A file, or what kubectl would use. It may run plugins and name other files, so this is for the CLI alone.
pub fn read(path: Option<&Path>) -> Result<Kubeconfig, Invalid> {
    let read = match path {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::from_env().transpose().unwrap_or_else(Kubeconfig::read),
    };
    read.map_err(|error| match error {
        kube::config::KubeconfigError::Parse(_) => {
            let source = path
                .and_then(|path| Some(Source::new(path.display().to_string(), std::fs::read_to_string(path).ok()?)));
            source
                .and_then(|source| parse(&source).err())
                .unwrap_or_else(|| Invalid::new("the kubeconfig is not valid YAML, or is not a kubeconfig"))
        }
        other => invalid(other),
    })
}

/// One that came over the network. Whatever would run, or be read, on this machine is refused.
pub fn inline(text: &str) -> Result<Kubeconfig, Invalid> {
    let kubeconfig = parse(&Source::new("the kubeconfig", text))?;
    let users = kubeconfig.auth_infos.iter().filter_map(|user| user.auth_info.as_ref()).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let clusters = kubeconfig.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
    let mut fields =
        users.chain(clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some())));
    match fields.find(|(_, present)| *present) {
        Some((field, _)) => {
            Err(Invalid::new(format!("a kubeconfig sent to the API must be inline, and this one has `{field}`"))
                .hint("`keelward cluster add` takes any kubeconfig, and keeps it on your machine"))
        }
        None => Ok(kubeconfig.clone()),
    }
}

/// The context that leads to a cluster: one named after it, or else one with its address.
pub fn context_for(kubeconfig: &Kubeconfig, name: &str, server: Option<&str>) -> Option<String> {
    let has_address = |cluster: &str| {
        let mut named = kubeconfig.clusters.iter().filter(|named| named.name == cluster);
        named.any(|named| {
            named
                .cluster
                .as_ref()
                .and_then(|cluster| cluster.server.as_deref())
                .is_some_and(|url| Some(url.trim_end_matches('/')) == server)
        })
    };
    let by_address = || {
        kubeconfig
            .contexts
            .iter()
            .find(|named| named.context.as_ref().is_some_and(|context| has_address(&context.cluster)))
    };
    kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == name)
        .or_else(by_address)
        .map(|context| context.name.clone())
}

/// A client that does as kubectl would, for reading.
pub async fn client(kubeconfig: Kubeconfig, context: Option<String>) -> Result<Client, Failure> {
    Ok(load(kubeconfig, context).await?.try_into()?)
}

async fn load(kubeconfig: Kubeconfig, context: Option<String>) -> Result<Config, Invalid> {
    Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions { context, ..Default::default() })
        .await
        .map_err(invalid)
}

impl Operator {
    /// Connects as the server will, so what cannot work there fails here, by name.
    pub async fn connect(kubeconfig: Kubeconfig, context: Option<String>) -> Result<Self, Failure> {
        let name = context.as_ref().or(kubeconfig.current_context.as_ref());
        let chosen = kubeconfig
            .contexts
            .iter()
            .find(|context| Some(&context.name) == name)
            .and_then(|context| context.context.as_ref());
        let cluster =
            kubeconfig.clusters.iter().find(|cluster| chosen.is_some_and(|chosen| chosen.cluster == cluster.name));
        if cluster.and_then(|cluster| cluster.cluster.as_ref()?.proxy_url.as_ref()).is_some_and(|url| !url.is_empty()) {
            let invalid =
                Invalid::new("the kubeconfig has `proxy-url`, and Keelward connects to clusters only directly");
            return Err(invalid.hint("give an address that the Keelward server can reach").into());
        }
        let loaded = load(kubeconfig, context).await?;
        if loaded.accept_invalid_certs {
            let invalid = Invalid::new(
                "the kubeconfig has `insecure-skip-tls-verify`, and whoever answered would be sent Keelward's tokens",
            );
            return Err(invalid.hint("set the cluster's certificate-authority instead").into());
        }
        let server = loaded.cluster_url.to_string().trim_end_matches('/').into();
        let endpoint = Endpoint { server, roots: loaded.root_cert, tls_server_name: loaded.tls_server_name };
        let mut config = endpoint.config()?;
        config.auth_info = loaded.auth_info;
        Ok(Self { client: config.try_into()?, endpoint })
    }
}

/// From a name, a cluster and a user for each context.
pub fn assemble(contexts: Vec<(String, Value, Value)>, namespace: Option<&Name>) -> Value {
    let context = |name: &String| {
        let mut context = json!({"cluster": name, "user": name});
        namespace.into_iter().for_each(|namespace| context["namespace"] = namespace.as_str().into());
        json!({"name": name, "context": context})
    };
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": contexts.first().map_or("", |(name, ..)| name),
        "contexts": contexts.iter().map(|(name, ..)| context(name)).collect_vec(),
        "clusters": contexts.iter().map(|(name, cluster, _)| json!({"name": name, "cluster": cluster})).collect_vec(),
        "users": contexts.iter().map(|(name, _, user)| json!({"name": name, "user": user})).collect_vec(),
    })
}

pub fn endpoint(server: &str, ca: Option<&str>) -> Value {
    let mut endpoint = json!({"server": server});
    ca.into_iter().for_each(|pem| endpoint["certificate-authority-data"] = BASE64_STANDARD.encode(pem).into());
    endpoint
}

/// A user who gets each token by running `keelward credential`.
pub fn plugin(command: &str, server: &str, flags: impl IntoIterator<Item = String>) -> Value {
    let arguments = ["credential".into(), format!("--server={server}")].into_iter().chain(flags).collect_vec();
    json!({"exec": {"apiVersion": EXEC_API, "command": command, "args": arguments, "interactiveMode": "Never"}})
}
