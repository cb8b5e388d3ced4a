//! One operation's dealings with one cluster.

use std::sync::Arc;

use keelward_authority::{Cluster, Error, Operation, Result, Snapshot};
use keelward_policy::rbac::Namespaces;
use tokio::sync::OnceCell;

use crate::control::Control;

/// One operation's dealings with one cluster, all decided by one state.
pub struct Relay {
    control: Arc<Control>,
    operation: Operation,
    state: Snapshot,
    cluster: Cluster,
    namespaces: OnceCell<Namespaces>,
}

impl Relay {
    /// A cluster that does not exist is refused in the words for one in which the caller has no right.
    pub fn new(control: &Arc<Control>, operation: Operation, cluster: &str) -> Result<Self> {
        let state = operation.state()?;
        let Some(cluster) = state.cluster(cluster).cloned() else {
            return Err(operation.refuse_at_api(cluster, Error::no_right_in(&operation.actor_name(), cluster)));
        };
        Ok(Self { control: control.clone(), operation, state, cluster, namespaces: OnceCell::new() })
    }

    /// The same, under the state of this moment.
    pub fn renewed(&self) -> Result<Self> {
        Self::new(&self.control, self.operation.clone(), &self.cluster.name)
    }

    /// The control plane that it belongs to.
    pub fn control(&self) -> &Arc<Control> {
        &self.control
    }

    /// Who is doing what.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// The state that it decides by.
    pub fn state(&self) -> &Snapshot {
        &self.state
    }

    /// The cluster's record.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The cluster's namespaces, as the projector last saw them.
    pub(crate) async fn namespaces(&self) -> Result<&Namespaces> {
        self.namespaces.get_or_try_init(|| self.control.namespaces(&self.cluster)).await
    }
}
