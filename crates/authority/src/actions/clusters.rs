//! Seeing, installing and checking clusters.

use jiff::Timestamp;
use keelward_policy::{
    Item, Verdict,
    syntax::{Labels, Name, check_label},
};

use crate::{
    Cluster, Error, Operation, Permit, Result, Right, Snapshot, State, Verb,
    judge::{Allowance, Judge},
};

/// How much of a cluster's record a caller may see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    /// Not even that it exists.
    Hidden,
    /// Its name and address, which someone with a right inside it must know.
    Name,
    /// All of it, by `platform/cluster/read`.
    Whole,
}

impl Operation {
    /// How much of a cluster's record the caller may see. A deny hides it even from someone with rights inside it.
    pub fn sight(&self, state: &State, cluster: &Cluster) -> Sight {
        let Ok(principal) = self.principal() else { return Sight::Hidden };
        let item = cluster.as_item();
        let Ok(request) = Right::Item(Verb::Read, &item).request(state.policy.catalogue(), principal) else {
            return Sight::Hidden;
        };
        let now = Timestamp::now();
        match state.policy.decide(&request, now) {
            Verdict::Allowed(_) => Sight::Whole,
            Verdict::NotGranted if state.policy.has_right_in_cluster(principal, cluster.id(), now) => Sight::Name,
            _ => Sight::Hidden,
        }
    }
}

/// What a cluster admin's credentials are about to be used for.
#[derive(Debug, Clone)]
pub enum InstallPurpose {
    /// To register a new cluster with these labels. It takes `create` on the cluster's record. It replaces a record
    /// whose agent never came, and then takes `create` on that one too.
    Register(Labels),
    /// To apply the installation again, and replace the tokens. It takes `rbac/projector/apply`.
    Reapply,
}

impl InstallPurpose {
    pub(crate) fn judge(&self, judge: &Judge, name: &Name) -> Result<Allowance> {
        match self {
            Self::Register(labels) => {
                if let Some(waiting) = judge.state.records.clusters.get(name)
                    && waiting.awaits_first_agent()
                {
                    let _recorded_below = judge.by_policy(Right::Item(Verb::Create, &waiting.as_item()))?;
                }
                let cluster = Item { labels: labels.clone(), ..judge.state.cluster_item(name) };
                judge.by_policy(Right::Item(Verb::Create, &cluster))
            }
            Self::Reapply => Ok(judge.by_policy(Right::ApplyProjector)?.in_cluster(name)),
        }
    }

    /// Refuses a caller who may not do this. It lets their input be read only after that, and records only a refusal.
    pub fn check_caller(&self, operation: &Operation, state: &Snapshot, name: &Name) -> Result<()> {
        let _recorded_later = self.judge(&Judge::new(operation, state), name)?;
        Ok(())
    }

    /// Refuses a name or a cluster that does not fit the purpose. Two records of one cluster would undo each other's
    /// RBAC, and a wrong kubeconfig would move a name to another cluster.
    pub fn check_cluster(&self, state: &State, name: &Name, uid: Option<&str>) -> Result<()> {
        match self {
            Self::Reapply => {
                let registered = state.find_cluster(name)?;
                if !registered.uid.is_empty() && uid.is_some_and(|uid| uid != registered.uid) {
                    return Err(Error::bad_input(format!("the kubeconfig leads to another cluster than {name}")));
                }
            }
            Self::Register(labels) => {
                let registered = state.records.clusters.get(name);
                if registered.is_some_and(|cluster| !cluster.awaits_first_agent()) {
                    return Err(Error::bad_input(format!(
                        "the cluster {name} is registered already; `keelward cluster apply {name}` renews its \
                         installation"
                    )));
                }
                // A deny may select it by a label, and the caller's right to register it may be for other labels.
                if registered.is_some_and(|cluster| cluster.labels != *labels) {
                    return Err(Error::bad_input(format!(
                        "the cluster {name} is registered with other labels, and waits for its agent; give the same \
                         labels, or change them first with `keelward cluster label {name}`"
                    )));
                }
                for (key, value) in labels {
                    check_label(key, value)?;
                }
            }
        }
        state.check_for_twin(name, uid.unwrap_or_default())
    }
}

impl State {
    /// Refuses a cluster that is registered under another name. An empty `uid` is one that is not known yet.
    pub(crate) fn check_for_twin(&self, name: &Name, uid: &str) -> Result<()> {
        let is_twin = |cluster: &&Cluster| !uid.is_empty() && cluster.uid == uid && cluster.name != *name;
        match self.records.clusters.values().find(is_twin) {
            Some(twin) => Err(Error::bad_input(format!("that cluster is registered already, as {}", twin.name))),
            None => Ok(()),
        }
    }
}

/// To be given a cluster's installation, and to have it applied with the caller's own cluster credentials.
pub struct InstallCluster {
    /// The name that the cluster has, or is to have.
    pub name: Name,
}

impl InstallCluster {
    /// Takes what the purpose takes. `uid` is that of the cluster's `kube-system` namespace, if it is known yet.
    pub async fn permit(
        operation: &Operation,
        state: &Snapshot,
        name: &Name,
        purpose: &InstallPurpose,
        uid: Option<&str>,
    ) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let mut allowance = purpose.judge(&judge, name)?;
        purpose.check_cluster(state, name, uid)?;
        allowance.record.reason = "installing with the caller's own cluster credentials".into();
        judge.permit_after_durable_record(allowance, Self { name: name.clone() }).await
    }
}

/// To see every object that Keelward would put into a cluster.
pub struct ReadManifest {
    /// The cluster, which need not be registered.
    pub cluster: Name,
}

impl ReadManifest {
    /// Takes `rbac/projector/read`.
    pub fn permit(operation: &Operation, state: &Snapshot, cluster: &str) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.by_policy(Right::ReadProjector)?.in_cluster(cluster);
        judge.permit_and_queue_record(allowance, Self { cluster: cluster.parse()? })
    }
}

/// To have a cluster's RBAC read, and its authorizer questioned, with the projector's credentials.
pub struct VerifyCluster {
    /// The cluster to check.
    pub cluster: Cluster,
}

impl VerifyCluster {
    /// Takes `rbac/projector/read`.
    pub fn permit(operation: &Operation, state: &Snapshot, cluster: &str) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.by_policy(Right::ReadProjector)?.in_cluster(cluster);
        judge.permit_and_queue_record(allowance, Self { cluster: state.find_cluster(cluster)?.clone() })
    }
}
