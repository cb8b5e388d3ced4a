//! Policy kept as Kubernetes objects, for Argo CD and Flux.
//!
//! The follower watches some namespaces of one cluster. When they have settled, it plans what the ledger should hold,
//! commits as much of that as is accepted, and writes each object's conditions back.
//!
//! **Who writes the policy.** Whoever can write those objects does, so the cluster's own RBAC is the check. The
//! follower has no principal, and acts as one of Keelward's own jobs.
//!
//! **A list that is not whole.** It would look like deletions, so nothing is committed until every watch has listed.
//!
//! **A bad edit.** An object that cannot be taken keeps its last good version, and the rest go on.
//!
//! **A deny that does not take effect.** The other changes may have been written to go with it. They wait for it,
//! except for those that can only take access away.

mod commit;
mod follower;
mod listing;
mod plan;
mod status;
#[cfg(test)]
mod tests;

pub use follower::follow_policy;
