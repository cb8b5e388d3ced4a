//! Making the parts of the server. Each actor and key is given here to the one part that needs it.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use keelward_api::Services;
use keelward_authority::{Actors, Settings, SystemActor};
use keelward_automation::Automation;
use keelward_control::{
    Control, GatewayAddress,
    data_plane::{SealedCredentials, StoredAgents, StoredRecordings, StoredReports, publish_streams},
    follow::follow_policy,
};
use keelward_fleet::{Fleet, Switchboard};
use keelward_gateway::Gateway;
use keelward_helm::Helm;
use keelward_identity::{FIRST_ADMIN_TOKEN_LIFE, Identity};
use keelward_policy::syntax::Principal;
use keelward_projector::Projector;
use keelward_store::{Lease, Ledger, Retention, Sharing, Store, vault::ClusterKey};
use tokio::task::JoinSet;

use super::options::{Options, Role};
use crate::input::write_file;

const FIRST_ADMIN_LEASE: Duration = Duration::from_secs(60);

/// What one process runs.
pub struct Parts {
    /// Every process has this, if only to keep its state current.
    pub control: Arc<Control>,
    /// There is none if this process runs only the API.
    pub data_plane: Option<DataPlane>,
    /// The clusters that the projector holds.
    pub sharing: Arc<Sharing>,
    /// What stands behind the API, unless this process runs only the gateway.
    pub services: Option<Services>,
    /// Jobs that run for as long as the process does.
    pub background: JoinSet<()>,
}

/// The parts that reach clusters, which always run together.
pub struct DataPlane {
    /// Serves kubectl and the guard.
    pub gateway: Arc<Gateway>,
    /// Writes the clusters' RBAC.
    pub projector: Arc<Projector>,
    /// Admits the clusters' agents.
    pub switchboard: Arc<Switchboard>,
}

impl Parts {
    /// Starts the parts. With a cluster key, they include the data plane.
    pub async fn start(
        options: &Options,
        store: Store,
        cluster_key: Option<ClusterKey>,
        settings: Settings,
        gateway_address: GatewayAddress,
        peer_address: String,
    ) -> Result<Self> {
        let (ledger, actors) = Ledger::start(store, settings).await?;
        let Actors { authenticator, automation, projector, agents, policy_follower, housekeeping, audit_feed, host } =
            actors;
        let identity = Identity::new(ledger.clone(), authenticator).await?;
        let control = Control::new(ledger.clone(), identity.clone(), gateway_address)?;
        write_first_admin_token(&control, &host, &options.data.data_dir).await?;

        let mut background = JoinSet::new();
        let retention = Retention {
            audit: options.audit_retention.map(|retention| retention.signed()),
            recordings: options.recording_retention.map(|retention| retention.signed()),
        };
        background.spawn(ledger.clone().prune_regularly(housekeeping, retention));

        let sharing = Arc::new(Sharing::new(ledger.clone()));
        let mut data_plane = None;
        if let Some(key) = cluster_key {
            let authority = ledger.authority();
            let fleet = Fleet::start(authority.clone(), Arc::new(SealedCredentials::new(ledger.clone(), key)));
            let reports = Arc::new(StoredReports::new(ledger.clone()));
            let projector = Arc::new(Projector::new(projector, fleet.clone(), reports));
            background.spawn(project(projector.clone(), sharing.clone()));
            let registry = Arc::new(StoredAgents::new(control.clone(), agents));
            let switchboard = Switchboard::new(fleet.clone(), registry, peer_address);
            background.spawn(switchboard.clone().run());
            if let Some(cluster) = options.policy_cluster.clone() {
                let namespaces = options.policy_namespace.clone();
                background.spawn(follow_policy(control.clone(), policy_follower, fleet.clone(), cluster, namespaces));
            }
            let recordings = Arc::new(StoredRecordings::new(ledger.clone()));
            let gateway = Gateway::new(authority.clone(), identity, fleet, recordings);
            background.spawn(publish_streams(ledger.clone(), gateway.clone()));
            data_plane = Some(DataPlane { gateway, projector, switchboard });
        }

        let mut services = None;
        if options.role != Role::Gateway {
            background.spawn(control.identity().clone().check_idle_people());
            let helm = Helm::new(control.clone(), options.helm.clone(), options.helm_timeout.unsigned());
            let automation = Automation::new(control.clone(), helm.clone(), automation);
            background.spawn(automation.clone().run());
            if let Some(connection) = options.audit_connection() {
                background.spawn(automation.clone().feed_audit_log(audit_feed, connection));
            }
            services = Some(Services { control: control.clone(), helm, automation });
        }
        Ok(Self { control, data_plane, sharing, services, background })
    }
}

/// Runs the projector on whichever clusters are this replica's.
async fn project(projector: Arc<Projector>, sharing: Arc<Sharing>) {
    tokio::join!(sharing.run(), projector.run(sharing.share()));
}

/// Only one of the replicas that start together makes it.
async fn write_first_admin_token(control: &Control, host: &SystemActor, folder: &Path) -> Result<()> {
    let authority = control.authority();
    let is_made = authority.last_known().records.cutoffs.contains_key(&Principal::first_admin());
    if is_made
        || !control.store().lease(&Lease::first_admin(), &authority.settings().replica, FIRST_ADMIN_LEASE).await?
    {
        return Ok(());
    }
    let new = control.identity().first_admin_token(host, FIRST_ADMIN_TOKEN_LIFE).await?;
    let path = folder.join("admin.token");
    write_file(&path, &format!("{}\n", new.secret), 0o600)?;
    tracing::info!(
        "wrote {}, good until {:.0}; `keelward admin-token` makes another",
        path.display(),
        new.token.expires_at
    );
    Ok(())
}
