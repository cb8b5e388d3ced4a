//! Everything that can be permitted, each with its rule.
//!
//! A type here describes what its permit opens. Anyone can make such a value, but only the type's own `permit` or
//! `decide` function puts one inside a [`Permit`](crate::Permit). Changes to the ledger are not here: they are the
//! methods of [`Draft`](crate::Draft).

mod administering;
mod agents;
mod catalogue;
mod clusters;
mod connections;
mod duties;
mod follow_ups;
mod grants;
mod helm;
mod identity;
mod looks;
mod namespaces;
mod oversight;
mod playbooks;
mod projector;
mod recordings;
mod relayed;
mod requests;

pub use administering::{AdministerRequest, ReviewAsServiceAccount};
pub use agents::ConnectAgent;
pub use catalogue::{ChangeCatalogue, catalogue_key};
pub use clusters::{InstallCluster, InstallPurpose, ReadManifest, Sight, VerifyCluster};
pub use connections::UseConnection;
pub use duties::Duties;
pub use grants::{RESULT_ACTION, ReadGrantUse, STOCK_ROLE_REASON, WriteResult};
pub use helm::{ChangeRelease, ReadReleases};
pub use identity::{AskProvider, IssueDirectToken, IssueToken, ListTokens, RotateIssuerKey};
pub use looks::Look;
pub use namespaces::{ManageNamespace, NamespaceWrite};
pub use oversight::{BackUp, PushAudit, ReadAudit, ReadLastUses, ReviewAccess};
pub use playbooks::{CancelRun, RunFacts, RunPlaybook};
pub use projector::{ProjectorTask, ProjectorWrite};
pub use recordings::{
    ExpireRecording, ListRecordings, RECORDING_BEGUN_ACTION, RECORDING_EXPIRED_ACTION, ReadRecording, RecordShell,
    SearchRecordings, revocation_of_shell,
};
pub use relayed::Relayed;
pub use requests::{ImpliedCreation, InCluster, OpenRequest, ResourceRequest, Serving};
