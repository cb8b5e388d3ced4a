//! Keeping a cluster's admission policies those of its seals.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use itertools::iproduct;
use keelward_authority::{Result, actions::ProjectorTask};
use keelward_fleet::{Failure, Reader, Writer};
use keelward_kubernetes::{
    admission::{ADMISSION_PREFIX, AdmissionKind, AdmissionPolicy, AnyObject, Exposure, name_for},
    installation::Account,
};
use keelward_policy::rbac::{MANAGED_BY, Subject};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tokio::task::block_in_place;
use tracing::Instrument;

use crate::{charge::Charge, goal::Goal, inventory::Inventory, permits::HeldPermit};

/// An API server loads a new policy within a second, and a large cluster is listed in a few.
const LONGEST_SETTLING: Duration = Duration::from_secs(20);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// Pods come and go all the time, and the exposure is worked out no more often than this.
const SHORTEST_REUSE: Duration = Duration::from_millis(500);

const NOT_IN_FORCE: &str = "is missing or altered, so the gateway refuses its subjects' workloads and shells. It takes \
                            Kubernetes 1.30 or later, and the projector's whole ceiling";
const OUT_OF_DATE: &str = "the admission policies of denies cannot be kept up to date, so they miss new ServiceAccounts \
                           and workloads that lead to a Secret";

/// A seal that the cluster does not enforce yet.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Unsealed {
    /// The users on whom it should hold.
    pub subjects: BTreeSet<Subject>,
    /// Why it does not, unless that is only a matter of moments.
    pub trouble: Option<String>,
}

/// The admission policies of one cluster.
pub(crate) struct Admission<'a> {
    charge: &'a Charge,
    inventory: &'a Inventory,
    /// One for each of the goal's seals.
    wanted: Vec<AdmissionPolicy>,
    /// It is `None` after a new goal.
    made: Option<Making>,
    /// The probes that the cluster has been seen to refuse.
    proven: BTreeSet<String>,
    /// Since when a policy has not been in force, or the work on it has been failing.
    unsettled_since: Option<Instant>,
    /// What the last attempt met.
    failure: Option<Failure>,
    /// The names that were wanted when all other policies of ours were last deleted.
    swept_for: Option<BTreeSet<String>>,
    permit: HeldPermit,
}

/// When the wanted policies were made, and from which inventory.
struct Making {
    version: u64,
    is_whole: bool,
    at: Instant,
}

#[derive(Deserialize)]
struct List {
    items: Vec<AnyObject>,
}

impl<'a> Admission<'a> {
    pub fn new(charge: &'a Charge, inventory: &'a Inventory) -> Self {
        Self {
            charge,
            inventory,
            wanted: Vec::new(),
            made: None,
            proven: BTreeSet::new(),
            unsettled_since: None,
            failure: None,
            swept_for: None,
            permit: HeldPermit::default(),
        }
    }

    /// Returns soon after the cluster has changed in a way that may matter.
    pub async fn changed(&self) {
        self.inventory.changed().await;
    }

    pub fn note_new_goal(&mut self) {
        self.made = None;
    }

    /// Works out what the cluster should hold, and what of that is not in force. An exposure that is out of date counts
    /// only if it cannot be written, because in a busy cluster it is seldom current.
    pub fn assess(&mut self, goal: &Goal) -> Option<Unsealed> {
        self.inventory.set_needed(!goal.seals.is_empty());
        self.update_wanted(goal);
        self.forget_changed_proofs();
        let failure = self.failure.clone().or_else(|| self.inventory.contents().failure.clone());

        let with_policies = goal.seals.iter().zip(&self.wanted);
        let mut unsealed: Vec<_> = with_policies
            .filter(|(_, policy)| !self.proven.contains(&policy.probe))
            .map(|(sealed, _)| sealed)
            .collect();
        let is_in_force = unsealed.is_empty();
        if goal.seals.is_empty() || (is_in_force && failure.is_none()) {
            self.unsettled_since = None;
            return None;
        }
        self.unsettled_since.get_or_insert_with(Instant::now);
        let trouble = if is_in_force {
            if !self.is_overdue() {
                return None;
            }
            unsealed = goal.seals.iter().collect();
            failure.map(|failure| format!("{OUT_OF_DATE}: {failure}"))
        } else {
            let cause = failure.map(|failure| failure.to_string());
            let cause = cause.or_else(|| self.is_overdue().then(|| "the cluster has not loaded it".into()));
            cause.map(|cause| format!("the admission policy for {} {NOT_IN_FORCE}: {cause}", unsealed[0].0.deny))
        };
        let users = unsealed.iter().flat_map(|(_, who)| &who.known);
        Some(Unsealed {
            subjects: users.map(|who| Subject::User(format!("{}{who}", self.user_prefix()))).collect(),
            trouble,
        })
    }

    fn user_prefix(&self) -> &'a str {
        &self.charge.shared.actor.authority().settings().user_prefix
    }

    fn is_overdue(&self) -> bool {
        self.unsettled_since.is_some_and(|since| since.elapsed() > LONGEST_SETTLING)
    }

    /// Without a whole inventory, the policies are good only for their probes. That shows at once whether the last
    /// projector's are in force, however long the cluster takes to list.
    fn update_wanted(&mut self, goal: &Goal) {
        let contents = self.inventory.contents();
        let is_good_enough = self.made.as_ref().is_some_and(|made| {
            made.is_whole == contents.is_whole()
                && (made.version == contents.version || made.at.elapsed() < SHORTEST_REUSE)
        });
        if is_good_enough {
            return;
        }
        let (sightings, user_prefix) = (contents.sightings(), self.user_prefix());
        let build = |(seal, who): &_| {
            AdmissionPolicy::new(seal, who, &Exposure::find(seal, goal.namespaces(), &sightings), user_prefix)
        };
        self.wanted =
            if goal.seals.is_empty() { Vec::new() } else { block_in_place(|| goal.seals.iter().map(build).collect()) };
        self.made = Some(Making { version: contents.version, is_whole: contents.is_whole(), at: Instant::now() });
    }

    fn forget_changed_proofs(&mut self) {
        let contents = self.inventory.contents();
        let may_be_stored = |policy: &AdmissionPolicy| {
            let [rules, binding] = AdmissionKind::ALL.map(|kind| contents.installed(kind, &policy.name));
            let is_stored = rules.is_some_and(|rules| rules.is_whole && rules.probe.as_ref() == Some(&policy.probe))
                && binding.is_some_and(|binding| policy.is(AdmissionKind::Binding, binding));
            is_stored || !contents.is_whole()
        };
        self.proven.retain(|probe| self.wanted.iter().any(|policy| policy.probe == *probe && may_be_stored(policy)));
    }

    /// Writes what differs, and probes what is not known to be in force. Returns when to look again, if there is more
    /// to do.
    pub async fn advance(&mut self) -> Result<Option<Duration>> {
        let writes = self.writes();
        let unproven =
            self.wanted.iter().map(|policy| policy.probe.clone()).filter(|probe| !self.proven.contains(probe));
        let unproven: Vec<String> = unproven.collect();
        if writes.is_empty() && unproven.is_empty() {
            self.failure = None;
            self.permit.release();
            let version = self.inventory.contents().version;
            let is_current = self.wanted.is_empty() || self.made.as_ref().is_some_and(|made| made.version == version);
            return Ok(if is_current { None } else { Some(SHORTEST_REUSE) });
        }

        let (actor, connection) = (&self.charge.shared.actor, self.charge.link.connected().await?);
        let outcome = if writes.is_empty() {
            self.probe(&connection.reader(actor, Account::Projector), unproven).await
        } else {
            let permit =
                self.permit.get_or_record(actor, self.charge.link.name(), ProjectorTask::SyncAdmission).await?;
            let writer = self.charge.writer(&connection, &permit, Account::Projector)?;
            write(&writer, writes).instrument(permit.operation().span()).await
        };
        // A conflict means that the watch has yet to report an earlier write.
        self.failure = outcome.err().filter(|failure| failure.code() != Some(409));
        Ok(Some(if self.failure.is_some() || self.is_overdue() { RETRY_DELAY } else { PROBE_INTERVAL }))
    }

    fn writes(&self) -> Vec<(AdmissionKind, Value)> {
        let contents = self.inventory.contents();
        let mut writes = Vec::new();
        if !contents.is_whole() || !self.made.as_ref().is_some_and(|made| made.is_whole) {
            return writes;
        }
        for (policy, kind) in iproduct!(&self.wanted, AdmissionKind::ALL) {
            let installed = contents.installed(kind, &policy.name);
            if installed.is_none_or(|installed| !policy.is(kind, installed)) {
                let mut object = policy.object(kind).clone();
                if let Some(installed) = installed {
                    object["metadata"]["resourceVersion"] = installed.version.clone().into();
                }
                writes.push((kind, object));
            }
        }
        writes
    }

    async fn probe(&mut self, reader: &Reader, probes: Vec<String>) -> Result<(), Failure> {
        for probe in probes {
            if reader.refuses_probe(&probe).await? {
                self.proven.insert(probe);
            }
        }
        Ok(())
    }

    /// Deletes the policies of seals that are gone. They only refuse, so a cluster that has none to show is let be.
    pub async fn sweep(&mut self, goal: &Goal) -> Result<()> {
        let wanted: BTreeSet<String> = goal.seals.iter().map(|(seal, _)| name_for(seal)).collect();
        if self.swept_for.as_ref() == Some(&wanted) {
            return Ok(());
        }
        let (actor, connection) = (&self.charge.shared.actor, self.charge.link.connected().await?);
        for kind in AdmissionKind::ALL.into_iter().rev() {
            let ours = format!("{}?labelSelector={}%3D{}", kind.collection(), MANAGED_BY.0, MANAGED_BY.1);
            let list: List = match connection.reader(actor, Account::Projector).get(&ours).await {
                Err(failure) if matches!(failure.code(), Some(403 | 404)) => continue,
                other => other?,
            };
            for name in list.items.into_iter().filter_map(|object| object.metadata.name) {
                if name.starts_with(ADMISSION_PREFIX) && !wanted.contains(&name) {
                    let permit =
                        self.permit.get_or_record(actor, self.charge.link.name(), ProjectorTask::SyncAdmission).await?;
                    self.charge.writer(&connection, &permit, Account::Projector)?.delete(&kind.path(&name)).await?;
                }
            }
        }
        self.permit.release();
        self.swept_for = Some(wanted);
        Ok(())
    }
}

/// An object that is there is replaced whole. An apply would leave the fields that someone else has added.
async fn write(writer: &Writer<'_>, objects: Vec<(AdmissionKind, Value)>) -> Result<(), Failure> {
    for (kind, object) in objects {
        let metadata = &object["metadata"];
        let _: IgnoredAny = match metadata["name"].as_str() {
            Some(name) if metadata["resourceVersion"].is_string() => writer.replace(&kind.path(name), &object).await?,
            _ => writer.create(&kind.collection(), &object).await?,
        };
    }
    Ok(())
}
