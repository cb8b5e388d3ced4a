//! Installing Keelward with an agent. The server hands out objects, and is sent no token in return.

use jiff::Timestamp;
use keelward_authority::{Cluster, Error, Operation, Result, actions::InstallPurpose};
use keelward_fleet::Endpoint;
use keelward_identity::random_secret;
use keelward_kubernetes::{
    agent::{self, Enrolment},
    installation::installation,
};
use keelward_policy::syntax::Name;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::registration::record_of;
use crate::control::Control;

/// The name that `./x image` gives. No registry has it, so nobody else's image can be pulled in its place.
const LOCAL_IMAGE: &str = concat!("localhost/keelward:", env!("CARGO_PKG_VERSION"));
/// The address of a cluster of which only its agent's is known.
const ADDRESS_FROM_INSIDE: &str = "https://kubernetes.default.svc";

/// What an installer has found, with its own credentials. The address serves only for direct sign-in.
#[derive(Serialize, Deserialize)]
pub struct FoundCluster {
    /// The UID of its `kube-system` namespace.
    pub uid: String,
    /// Where the installer reached it.
    pub endpoint: Endpoint,
}

/// Whether the agents run as pods, and of which image.
pub enum AgentDeployment {
    /// They run on hosts beside the cluster.
    None,
    /// With `None`, the image is the one that the server was told of.
    Pods(Option<String>),
}

/// What to install.
pub struct AgentInstallation {
    /// The objects, in the order in which to apply them. One holds the enrolment.
    pub objects: Vec<Value>,
    /// The image of the Deployment among them.
    pub image: Option<String>,
    /// When the enrolment expires, unless it has been used.
    pub expires_at: Timestamp,
}

/// Makes an enrolment, and registers the cluster if it is new. `found` is `None` for a manifest. With no word on
/// `administer`, the cluster's last status decides.
pub async fn enrol_agent(
    control: &Control,
    operation: &Operation,
    name: &Name,
    purpose: &InstallPurpose,
    found: Option<FoundCluster>,
    administer: Option<bool>,
    deployment: AgentDeployment,
) -> Result<AgentInstallation> {
    purpose.check_caller(operation, &operation.state()?, name)?;
    let settings = control.authority().settings();
    let image = match deployment {
        AgentDeployment::None => None,
        AgentDeployment::Pods(image) => Some(image.or(settings.agent_image.clone()).unwrap_or(LOCAL_IMAGE.into())),
    };
    if image.as_ref().is_some_and(|image| image.is_empty() || !image.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(Error::bad_input("write the image like registry.example/keelward:1.2.3"));
    }
    let now = Timestamp::now();
    let record = match found {
        Some(FoundCluster { uid, endpoint }) => {
            endpoint.url()?;
            record_of(name, &Endpoint { proxy: None, ..endpoint }, &uid, now)
        }
        None => Cluster::new(name.clone(), ADDRESS_FROM_INSIDE.into(), String::new(), now),
    };

    let token = random_secret();
    let offering = control.ledger().change(operation, |draft| draft.offer_enrolment(purpose, record.clone(), &token));
    let (state, expires_at) = offering.await?;

    // A manifest that said nothing of it would wipe out the cluster's memory of a refusal.
    let administer = match administer {
        Some(given) => given,
        None => control.cluster_status(state.find_cluster(name)?).await?.can_administer == Some(true),
    };
    let mut objects = installation(name, state.policy.catalogue(), settings.issuer(), Some(administer));
    objects.extend(agent::account());
    objects.push(Enrolment::new(name, settings.issuer(), &token).to_secret());
    objects.extend(image.as_deref().map(agent::deployment));
    Ok(AgentInstallation { objects, image, expires_at })
}
