//! Where shells are recorded.

use super::{Check, declare::spec};
use crate::syntax::{ScopePath, Selector};

spec! {
    /// Has every exec and attach recorded, whoever opens it. There, shells open only through the gateway.
    pub struct RecordingPolicySpec {
        /// Why they are recorded.
        pub description: Option<String>,
        /// A label selector that the cluster must match, such as `env=prod`. The default is every cluster.
        pub cluster_selector: Option<Selector>,
        /// Where in those clusters: `/`, `/<boundary>` or `/<boundary>/<group>`.
        #[serde(default)]
        pub scope: ScopePath,
    }
}

impl Check for RecordingPolicySpec {}
