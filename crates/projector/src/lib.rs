//! Writes the policy into each cluster's RBAC.
//!
//! What to write is a pure function, in the policy crate. This crate holds what that function cannot: a mirror of
//! the cluster, a loop that revokes before it grants, the installer, and the check against the real authorizer.
//!
//! The projector's own ClusterRole is its ceiling. It holds every rule of the catalogue and neither `escalate` nor
//! `bind`, so Kubernetes itself stops the projector from granting more, or from widening that role.

pub mod crds;
pub mod install;
pub mod manifest;
mod mirror;
pub mod objects;
mod reconcile;
mod tokens;
mod upkeep;
pub mod verify;
mod write;

use std::{collections::HashMap, sync::Arc};

use keelward_authority::Authority;
use keelward_fleet::Fleet;
use tokio_util::task::AbortOnDropHandle;

const LEASE: &str = "projector";
const ACTOR: &str = "keelward:projector";

/// Projects every cluster whenever this replica holds the lease. Each has a task, so none delays another.
pub async fn run(authority: Arc<Authority>, fleet: Arc<Fleet>) {
    let project_all = || async {
        let (mut changes, mut running) = (fleet.changes(), HashMap::new());
        loop {
            let links = fleet.links();
            running.retain(|name, (link, _)| links.get(name).is_some_and(|current| Arc::ptr_eq(current, link)));
            for (name, link) in links.iter() {
                running.entry(name.clone()).or_insert_with(|| {
                    (
                        link.clone(),
                        AbortOnDropHandle::new(tokio::spawn(reconcile::run(authority.clone(), link.clone()))),
                    )
                });
            }
            if changes.changed().await.is_err() {
                break;
            }
        }
    };
    authority.lead(LEASE, project_all).await;
}
