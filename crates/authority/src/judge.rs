//! Deciding, and writing down what was decided. Every rule in this crate ends in one of these calls.

use jiff::Timestamp;
use keelward_policy::{Match, Request, Resource, Verdict, catalogue::ResourceType, syntax::Principal};

use crate::{
    Cluster, Error, Operation, Result, Right, Snapshot, State, SystemJob,
    audit::{Outcome, Record, clip},
};

/// What the audit log calls something that the catalogue has no action for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry<'a> {
    action: &'a str,
    name: &'a str,
    cluster: &'a str,
}

impl<'a> Entry<'a> {
    pub fn new(action: &'a str) -> Self {
        Self { action, name: "", cluster: "" }
    }

    pub fn named(self, name: &'a str) -> Self {
        Self { name, ..self }
    }

    pub fn in_cluster(self, cluster: &'a str) -> Self {
        Self { cluster, ..self }
    }

    fn fill(self, blank: Record) -> Record {
        Record { action: clip(self.action), name: clip(self.name), cluster: clip(self.cluster), ..blank }
    }
}

/// A yes that is not on record yet.
#[must_use]
pub(crate) struct Allowance {
    pub record: Record,
    /// The engine's verdict, if it was asked.
    pub verdict: Option<Verdict>,
}

impl Allowance {
    /// Names whom it is about in the record, for a right that is the same for everyone.
    pub fn about(mut self, name: &str) -> Self {
        self.record.name = clip(name);
        self
    }

    /// Says in the record why the right was needed.
    pub fn because(mut self, reason: &str) -> Self {
        self.record.reason = clip(reason);
        self
    }

    /// Names the cluster in the record, for a right that is the same for all clusters.
    pub fn in_cluster(mut self, cluster: &str) -> Self {
        self.record.cluster = clip(cluster);
        self
    }
}

/// Decides for one operation, by one state, at one moment. A refusal is recorded at once.
pub(crate) struct Judge<'a> {
    pub operation: &'a Operation,
    pub state: &'a Snapshot,
    pub now: Timestamp,
}

impl<'a> Judge<'a> {
    pub fn new(operation: &'a Operation, state: &'a Snapshot) -> Self {
        Self { operation, state, now: Timestamp::now() }
    }

    /// Allows what the policy gives the caller.
    pub fn by_policy(&self, right: Right) -> Result<Allowance> {
        let mut record = self.record_of(right)?;
        if let Err(error) = self.admit() {
            return Err(self.operation.record_error(record, error));
        }
        let policy = &self.state.policy;
        let request = right.request(policy.catalogue(), self.operation.principal()?)?;
        let verdict = self.state.decide(&request, self.now);
        if let Some(deciding) = verdict.deciding() {
            record.binding = policy.binding(deciding).key().reference().to_string();
        }
        if !verdict.is_allowed() {
            let why = explain_refusal(self.state, &request, verdict);
            return Err(self.operation.record_error(record, Error::Refused(why)));
        }
        Ok(Allowance { record: Record { outcome: Outcome::Allowed, ..record }, verdict: Some(verdict) })
    }

    /// Allows a right in part, by an allow that gives that part. `why` says which part.
    pub fn by_allow(&self, right: Right, allow: Match, why: &str) -> Result<Allowance> {
        let mut record = self.record_of(right)?;
        if let Err(error) = self.admit() {
            return Err(self.operation.record_error(record, error));
        }
        record.binding = self.state.policy.binding(allow).key().reference().to_string();
        record.reason = why.into();
        Ok(Allowance { record: Record { outcome: Outcome::Allowed, ..record }, verdict: Some(Verdict::Allowed(allow)) })
    }

    /// Allows what a rule outside the catalogue has just opened to the actor, as long as their credential counts.
    pub fn by_rule(&self, entry: Entry) -> Result<Allowance> {
        let record = entry.fill(self.operation.blank_record(self.state, self.now));
        if let Err(error) = self.admit() {
            return Err(self.operation.record_error(record, error));
        }
        Ok(Allowance { record: Record { outcome: Outcome::Allowed, ..record }, verdict: None })
    }

    /// Allows any caller, for what concerns only themselves.
    pub fn for_any_caller(&self, entry: Entry) -> Result<Allowance> {
        self.operation.caller()?;
        self.by_rule(entry)
    }

    /// Allows a caller who holds any right at all.
    pub fn for_any_member(&self, entry: Entry) -> Result<Allowance> {
        let who = self.principal()?;
        if !self.state.policy.holds_anything(who, self.now) {
            return Err(self.refuse(entry, format!("no binding gives {who} anything")));
        }
        self.by_rule(entry)
    }

    /// Allows one of Keelward's own jobs, and nobody else.
    pub fn for_job(&self, job: &SystemJob, entry: Entry) -> Result<Allowance> {
        if !self.operation.is_job(job) {
            return Err(self.refuse(entry, "only Keelward itself does that"));
        }
        self.by_rule(entry)
    }

    /// Whether the caller holds any right inside a cluster.
    pub fn has_right_in(&self, cluster: &Cluster) -> Result<bool> {
        Ok(self.state.policy.has_right_in_cluster(self.principal()?, cluster.id(), self.now))
    }

    pub fn principal(&self) -> Result<&'a Principal> {
        self.operation.principal()
    }

    pub fn allows(&self, right: Right) -> bool {
        self.operation.allows(self.state, right)
    }

    /// Records a refusal by a rule outside the catalogue, and returns it.
    pub fn refuse(&self, entry: Entry, why: impl Into<String>) -> Error {
        self.operation.refuse(entry, Error::Refused(why.into()))
    }

    /// Records that a right is of no use here, whatever the policy says, and returns the refusal.
    pub fn refuse_right(&self, right: Right, why: impl Into<String>) -> Error {
        match self.record_of(right) {
            Ok(record) => self.operation.record_error(record, Error::Refused(why.into())),
            Err(error) => error,
        }
    }

    /// A caller may have been locked, or their token revoked, since they were authenticated.
    fn admit(&self) -> Result<()> {
        match self.operation.caller() {
            Ok(caller) => self.state.admit(caller, self.now),
            Err(_) => Ok(()),
        }
    }

    fn record_of(&self, right: Right) -> Result<Record> {
        let catalogue = self.state.policy.catalogue();
        let mut record = self.operation.blank_record(self.state, self.now);
        record.action.clone_from(&catalogue[right.action(catalogue)?].name);
        match right.resource() {
            Resource::None => {}
            Resource::Kubernetes(place) => {
                record.resource = "kubernetes".into();
                record.cluster = clip(place.cluster.name);
                record.namespace = clip(place.namespace.unwrap_or_default());
                record.name = clip(place.name.unwrap_or_default());
            }
            Resource::Platform(item) => {
                record.resource = item.of.name().into();
                record.namespace = clip(item.namespace.as_deref().unwrap_or_default());
                record.name = clip(item.name.as_deref().unwrap_or_default());
                if item.of == ResourceType::Cluster {
                    record.cluster.clone_from(&record.name);
                }
            }
        }
        Ok(record)
    }
}

impl Operation {
    /// Records that the gateway turned a request down before it came to any action, and hands the error back.
    pub fn refuse_at_gateway(&self, cluster: &str, error: Error) -> Error {
        self.refuse(Entry::new("gateway/request").in_cluster(cluster), error)
    }

    /// The same, for a request to a cluster that the API would have relayed.
    pub fn refuse_at_api(&self, cluster: &str, error: Error) -> Error {
        self.refuse(Entry::new("api/request").in_cluster(cluster), error)
    }

    pub(crate) fn refuse(&self, entry: Entry, error: Error) -> Error {
        let blank = self.blank_record(&self.authority().last_known(), Timestamp::now());
        self.record_error(entry.fill(blank), error)
    }
}

/// The engine's reason, and how to ask for the right if the caller may.
fn explain_refusal(state: &State, request: &Request, verdict: Verdict) -> String {
    let reason = state.policy.reason(request, verdict);
    let Some(offer) = state.policy.requestable(request, verdict).next() else { return reason };
    let key = offer.key();
    let policy =
        if key.namespace.as_deref() == Some("default") { key.name.to_string() } else { key.reference().to_string() };
    format!("{reason}. To ask for it: keelward request create {policy} --reason \"...\"")
}
