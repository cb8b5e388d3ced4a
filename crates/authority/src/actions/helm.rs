//! Reading and changing Helm releases.

use keelward_kubernetes::request::Attributes;
use keelward_policy::{Kubernetes, syntax::Name};

use super::requests::InCluster;
use crate::{
    DataAction, Decision, Error, HelmChange, Operation, Result, Right, Snapshot,
    judge::{Allowance, Judge},
    permit::Durability,
    routing::{Backing, ServingMode},
};

/// To read Helm releases out of their Secrets, without the right to read those Secrets.
pub struct ReadReleases {
    /// Where they are.
    pub cluster: Name,
    /// One namespace, or all.
    pub namespace: Option<Name>,
    /// Every revision of this release, or else the latest of each.
    pub name: Option<Name>,
    /// Whether their values may be shown.
    pub with_values: bool,
    /// The list of Secrets that the cluster's authorizer will be asked about.
    pub listing: Attributes,
    /// The groups that the list goes with.
    pub backing: Backing,
}

impl ReadReleases {
    /// Takes `helm/releases/read`, or for values `helm/releases/readValues`.
    pub fn decide(
        operation: &Operation,
        state: &Snapshot,
        place: Kubernetes,
        with_values: bool,
    ) -> Result<Decision<Self>> {
        let (action, durability) = if with_values {
            (DataAction::ReadReleaseValues, Durability::Durable)
        } else {
            (DataAction::ReadReleases, Durability::Queued)
        };
        let judge = Judge::new(operation, state);
        let allowance = judge.by_policy(Right::Data(action, place))?;

        let listing = Attributes {
            verb: "list".into(),
            resource: "secrets".into(),
            namespace: place.namespace.map(Into::into),
            ..Attributes::default()
        };
        let reading = Self {
            cluster: place.cluster.name.parse()?,
            namespace: place.namespace.map(str::parse).transpose()?,
            name: place.name.map(str::parse).transpose()?,
            with_values,
            backing: Backing::new(state, judge.principal()?, &listing, ServingMode::Masked, allowance.verdict),
            listing,
        };
        Ok(judge.decision(allowance, reading, durability))
    }
}

impl InCluster for ReadReleases {
    fn cluster(&self) -> &Name {
        &self.cluster
    }
}

/// To run Helm on one release, through the gateway, as the caller.
pub struct ChangeRelease {
    /// What Helm is to do.
    pub change: HelmChange,
    /// The release's cluster.
    pub cluster: Name,
    /// The release's namespace.
    pub namespace: Name,
    /// The release's name.
    pub release: Name,
}

impl ChangeRelease {
    /// Takes the change's own action, and the rights on Secrets that Helm needs in the namespace.
    pub fn decide(
        operation: &Operation,
        state: &Snapshot,
        change: HelmChange,
        place: Kubernetes,
    ) -> Result<Decision<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.change_release(change, place)?;

        // Helm keeps releases in Secrets. Finding that out midway would leave a release half made.
        let whole_namespace = Kubernetes { name: None, ..place };
        for name in ["k8s/secrets/reveal", "k8s/secrets/write", "k8s/secrets/delete"] {
            let action = state.policy.catalogue().resolve(name, None)?;
            let _recorded_by_the_gateway = judge
                .by_policy(Right::Kubernetes(action, whole_namespace))
                .map_err(|error| error.reworded(|why| format!("Helm keeps releases in Secrets, and {why}")))?;
        }

        let (Some(namespace), Some(release)) = (place.namespace, place.name) else {
            return Err(Error::bad_input("a release has a namespace and a name"));
        };
        let action = Self {
            change,
            cluster: place.cluster.name.parse()?,
            namespace: namespace.parse()?,
            release: release.parse()?,
        };
        Ok(judge.decision(allowance, action, Durability::Durable))
    }

    /// Decides the change again, for a job that has waited its turn. Only a refusal is recorded.
    pub fn recheck(operation: &Operation, state: &Snapshot, change: HelmChange, place: Kubernetes) -> Result<()> {
        let _recorded_before = Judge::new(operation, state).change_release(change, place)?;
        Ok(())
    }
}

impl Judge<'_> {
    fn change_release(&self, change: HelmChange, place: Kubernetes) -> Result<Allowance> {
        self.by_policy(Right::Data(DataAction::ChangeRelease(change), place))
    }
}
