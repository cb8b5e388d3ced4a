//! What a caller asks Helm to do.

use keelward_authority::HelmChange;

use crate::chart::Chart;

/// A change that is asked for, and has not been decided yet.
pub struct Order {
    /// The release's namespace.
    pub namespace: String,
    /// The release's name.
    pub release: String,
    /// What to do to it.
    pub task: Task,
    /// Whether to try the change without making it.
    pub dry_run: bool,
    /// Whether the job lasts until the release's workloads are ready.
    pub wait: bool,
}

/// A change to a release, with what Helm needs for it.
pub enum Task {
    /// To make a new release.
    Install {
        /// What to install.
        chart: Chart,
        /// The values, as YAML.
        values: Option<String>,
    },
    /// To make a release's next revision.
    Upgrade {
        /// What to upgrade to.
        chart: Chart,
        /// The values, as YAML. Without them, the release keeps those that it has.
        values: Option<String>,
    },
    /// To go back to an earlier revision.
    Rollback {
        /// Which one. Without it, Helm takes the one before the latest.
        revision: Option<u32>,
    },
    /// To remove a release.
    Uninstall,
}

impl Task {
    /// What the policy is asked about.
    pub(crate) fn change(&self) -> HelmChange {
        match self {
            Self::Install { .. } => HelmChange::Install,
            Self::Upgrade { .. } => HelmChange::Upgrade,
            Self::Rollback { .. } => HelmChange::Rollback,
            Self::Uninstall => HelmChange::Uninstall,
        }
    }

    pub(crate) fn values(&self) -> Option<&str> {
        match self {
            Self::Install { values, .. } | Self::Upgrade { values, .. } => values.as_deref(),
            Self::Rollback { .. } | Self::Uninstall => None,
        }
    }
}

/// What is left of an [`Order`] once it is permitted. It names no release: only the permit does.
pub(crate) struct Options {
    pub task: Task,
    pub dry_run: bool,
    pub wait: bool,
}
