//! `keelward serve`: the parts, wired together.

mod console;
pub mod data;
mod front;
mod hangup;
mod listen;
mod metrics;
mod options;
mod tls;

use std::{
    io::IsTerminal,
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result};
use keelward_api::{Api, GatewayAddress};
use keelward_authority::{Authority, Settings};
use keelward_fleet::Fleet;
use keelward_gateway::Gateway;
use keelward_identity::{FIRST_ADMIN_TOKEN_LIFE, Identity};
use keelward_policy::syntax::Principal;
pub use options::{Options, VARIABLES};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::TcpSocket,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::timeout,
};
use tracing_subscriber::EnvFilter;

use self::{
    data::keyring_from,
    front::Front,
    listen::Listener,
    options::{LogFormat, Role},
    tls::OwnCa,
};
use crate::input::{read, write_file};

/// Together, under the 30 seconds that Kubernetes gives a pod to stop.
const JOB_GRACE: Duration = Duration::from_secs(20);
const REQUEST_GRACE: Duration = Duration::from_secs(3);

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_env("KEELWARD_LOG")
        .unwrap_or_else(|_| "warn,keelward=info,kube_client=off,kube_runtime=off,sqlx=error".into());
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}

/// Only one of the replicas that start together makes it.
async fn write_first_admin_token(authority: &Authority, identity: &Identity, folder: &Path) -> Result<()> {
    let (store, replica) = (authority.store(), &authority.settings().replica);
    let is_made = authority.last_known().records.cutoffs.contains_key(&Principal::first_admin());
    if !is_made && store.lease("lease/first-admin", replica, Duration::from_secs(60)).await? {
        let (new, path) = (identity.first_admin_token(FIRST_ADMIN_TOKEN_LIFE).await?, folder.join("admin.token"));
        write_file(&path, &format!("{}\n", new.secret), 0o600)?;
        tracing::info!(
            "wrote {}, good until {:.0}; `keelward admin-token` makes another",
            path.display(),
            new.token.expires_at
        );
    }
    Ok(())
}

pub async fn run(options: Options) -> Result<()> {
    start_logging(options.log_format);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Every stream takes two descriptors.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: getrlimit(Resource::Nofile).maximum, ..getrlimit(Resource::Nofile) },
    );
    let socket = if options.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(options.listen).with_context(|| format!("cannot listen on {}", options.listen))?;
    let address = options::reachable(socket.local_addr()?);

    let store = options.data.open().await?;
    let resealed = store.reseal().await?;
    if resealed > 0 {
        tracing::info!(resealed, "moved secrets to the first encryption key");
    }
    let cluster_key = match options.role {
        Role::Api => None,
        Role::All | Role::Gateway => {
            let own = options.cluster_keyring(keyring_from("KEELWARD_CLUSTER_KEY")?)?;
            Some(
                store
                    .cluster_key(own.as_ref())
                    .await
                    .context("cluster credentials may have a key of their own, KEELWARD_CLUSTER_KEY")?,
            )
        }
    };
    let ca = OwnCa::load(&store).await?;
    write_file(&options.data.data_dir.join("ca.crt"), &ca.certificate, 0o644)?;
    let tls = tls::config(&ca, &options.hosts(address), options.tls_files())?;
    let settings = Settings {
        replica: format!("{}/{address}", rustix::system::uname().nodename().to_string_lossy()),
        public_url: options.public_url(address),
        public_ca: match &options.tls_ca {
            Some(path) => Some(read(path)?.text),
            None => options.tls_files().is_none().then(|| ca.certificate.clone()),
        },
        user_prefix: options.user_prefix.clone(),
        policy_cluster: options.policy_cluster.as_ref().map(ToString::to_string),
    };
    let authority = Authority::start(store, settings).await?;
    let identity = Arc::new(Identity::new(authority.clone()).await?);
    write_first_admin_token(&authority, &identity, &options.data.data_dir).await?;

    let mut background = JoinSet::new();
    background.spawn(authority.clone().keep_house(options.audit_retention.map(|retention| retention.signed())));
    let gateway = cluster_key.map(|key| {
        let fleet = Fleet::start(authority.clone(), key);
        background.spawn(keelward_projector::run(authority.clone(), fleet.clone()));
        let follow = |cluster| {
            keelward_api::follow_policy(authority.clone(), fleet.clone(), cluster, options.policy_namespace.clone())
        };
        background.extend(options.policy_cluster.clone().map(follow));
        Gateway::start(authority.clone(), identity.clone(), fleet)
    });
    let config = keelward_api::Config {
        gateway: GatewayAddress {
            address: options.gateway_address.clone().unwrap_or_else(|| address.to_string()),
            ca: ca.certificate,
        },
        helm: options.helm.clone(),
        helm_timeout: options.helm_timeout.unsigned(),
    };
    let api = (options.role != Role::Gateway).then(|| Api::new(authority.clone(), identity, config)).transpose()?;
    background.extend(api.clone().map(Api::automate));
    let front = Arc::new(Front::new(
        authority.clone(),
        gateway,
        api.clone().map(keelward_api::router),
        options.console_dir.clone(),
    ));
    let listener = Listener::start(socket.listen(4096)?, tls, front.clone());
    tracing::info!("serving on https://{address}");

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        Some(Err(panic)) = background.join_next() => return Err(panic).context("a background job failed"),
    }
    tracing::info!("stopping");
    front.is_stopping.store(true, Ordering::Relaxed);
    // Helm jobs go through the gateway, so the listener outlives them.
    if let Some(api) = api {
        api.jobs.close();
        let _ = timeout(JOB_GRACE, api.jobs.wait()).await;
    }
    listener.stop(REQUEST_GRACE).await;
    background.shutdown().await;
    timeout(REQUEST_GRACE, authority.stop()).await.context("the database does not answer")??;
    Ok(())
}
