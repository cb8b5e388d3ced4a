//! Installing Keelward in a cluster, and storing the tokens that this gives.
//!
//! The CLI runs the installer itself, between [`prepare`] and [`connect`], so an admin's kubeconfig never leaves their
//! machine. The console has no means of that, and uses [`install_inline`].

use jiff::Timestamp;
use keelward_authority::{
    Cluster, Error, Operation, Result,
    actions::{InstallCluster, InstallPurpose},
    next_after,
};
use keelward_fleet::{
    Credentials,
    kubeconfig::{self, Operator},
};
use keelward_kubernetes::installation::installation;
use keelward_policy::syntax::{Labels, Name};
use keelward_projector::install;
use serde_json::Value;

use crate::control::Control;

/// Records the intent, and returns the objects to install. `uid` is that of the cluster's `kube-system` namespace.
/// `administer` is as for [`installation`].
pub async fn prepare(
    operation: &Operation,
    name: &Name,
    purpose: &InstallPurpose,
    uid: Option<&str>,
    administer: Option<bool>,
) -> Result<Vec<Value>> {
    let state = operation.state()?;
    let permit = InstallCluster::permit(operation, &state, name, purpose, uid).await?;
    Ok(installation(&permit.name, state.policy.catalogue(), operation.authority().settings().issuer(), administer))
}

/// Stores the credentials that an installation gave, from their JSON. Returns the revision.
pub async fn connect(
    control: &Control,
    operation: &Operation,
    name: &Name,
    purpose: &InstallPurpose,
    credentials: &str,
) -> Result<i64> {
    purpose.check_caller(operation, &operation.state()?, name)?;
    // Serde's message would quote a token.
    let credentials =
        serde_json::from_str(credentials).map_err(|_| Error::bad_input("those are not a cluster's credentials"))?;
    store(control, operation, name, purpose, credentials).await
}

/// Runs the installer here, with a kubeconfig that is then forgotten. Without a context, one that is named after the
/// cluster is used, or else the current one. Returns the revision.
pub async fn install_inline(
    control: &Control,
    operation: &Operation,
    name: &Name,
    purpose: &InstallPurpose,
    kubeconfig: &str,
    context: Option<String>,
    administer: Option<bool>,
) -> Result<i64> {
    let objects = prepare(operation, name, purpose, None, administer).await?;
    let kubeconfig = kubeconfig::inline(kubeconfig)?;
    let context = context.or_else(|| kubeconfig::context_for(&kubeconfig, name, None));
    let operator = Operator::connect(kubeconfig, context).await?;
    let uid = install::cluster_uid(&operator.writer).await?;
    purpose.check_cluster(&*operation.state()?, name, Some(&uid))?;
    let (credentials, _written) = install::install(&operator, &objects).await?;
    store(control, operation, name, purpose, credentials).await
}

async fn store(
    control: &Control,
    operation: &Operation,
    name: &Name,
    purpose: &InstallPurpose,
    credentials: Credentials,
) -> Result<i64> {
    credentials.endpoint.url()?;
    let change = control.ledger().change(operation, |draft| {
        let last = draft.base().records.clusters.get(name).map_or(Timestamp::UNIX_EPOCH, |old| old.credentials_at);
        let credentials = Credentials { generation: next_after(last, Timestamp::now()), ..credentials.clone() };
        let secret = serde_json::to_value(&credentials).map_err(Error::internal)?;
        draft.connect_cluster(purpose, record_of(name, &credentials), secret)
    });
    let (state, ()) = change.await?;
    Ok(state.revision)
}

/// The record of a cluster that was reached just now. The draft gives it its labels.
fn record_of(name: &Name, credentials: &Credentials) -> Cluster {
    let endpoint = &credentials.endpoint;
    let as_pem = |der: &Vec<u8>| pem::encode(&pem::Pem::new("CERTIFICATE", der.clone()));
    Cluster {
        name: name.clone(),
        labels: Labels::new(),
        server: endpoint.server.clone(),
        ca: endpoint.roots.as_ref().map(|roots| roots.iter().map(as_pem).collect()),
        tls_server_name: endpoint.tls_server_name.clone(),
        uid: credentials.uid.clone(),
        added_at: credentials.generation,
        credentials_at: credentials.generation,
        supplied_at: Some(credentials.generation),
        removing: false,
    }
}
