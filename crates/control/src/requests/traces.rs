//! What was changed under a grant, from the audit log.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use keelward_authority::{
    AccessRequest, Operation, Result,
    actions::{RESULT_ACTION, ReadGrantUse, STOCK_ROLE_REASON, WriteResult},
    audit::{Outcome, Record, may_be_clipped},
};
use keelward_kubernetes::{
    admission::{ADMISSION_GROUP, fields::WORKLOAD_KINDS, is_shell},
    request::{self, Attributes, Target},
};
use keelward_policy::{catalogue::RBAC_GROUP, object::Kind};

use super::status::RequestStatus;
use crate::control::Control;

const PAGE: usize = 5000;
const MOST_RECORDS: usize = 200_000;
const MOST_CHANGES: usize = 10_000;
/// A request that was allowed just before the grant ended is answered within this time.
const LONGEST_ANSWER: Duration = Duration::from_secs(120);

/// A request, and what was done under its grant.
pub struct GrantUse {
    /// The request.
    pub status: RequestStatus,
    /// The oldest first. What was refused or failed is left out.
    pub changes: Vec<GrantChange>,
    /// Why there may be more changes than these.
    pub gap: Option<&'static str>,
}

/// One change, or one shell.
#[derive(Debug, Clone, PartialEq)]
pub struct GrantChange {
    /// The record of its decision. For a new object, it has been given the name.
    pub record: Record,
    /// Such as `create`, `patch` or `exec`.
    pub verb: String,
    /// Such as `deployments`, or the type of one of Keelward's own objects.
    pub resource: String,
    /// `None` if it is not known whether it was carried out.
    pub result: Option<WriteResult>,
    /// What it may have left, that goes on working when the grant has ended.
    pub remnant: Option<Remnant>,
}

/// Something that acts, or lets someone act, with no need of the grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remnant {
    /// A role, a binding, or anything else that says who may do what.
    Binding,
    /// A token or a certificate.
    Token,
    /// A pod, what makes pods, or a process that a shell started.
    Workload,
    /// A webhook or an admission policy.
    Admission,
}

/// One request with its changes, for someone who may see it.
pub async fn show(control: &Control, operation: &Operation, id: &str) -> Result<GrantUse> {
    let state = control.authority().state()?;
    let permit = ReadGrantUse::permit(operation, &state, id)?;
    let request = &permit.request;
    let status = RequestStatus::new(operation, &state, request.clone())?;
    let Some(mut trace) = Trace::new(request) else { return Ok(GrantUse { status, changes: Vec::new(), gap: None }) };

    let _ = control.ledger().flush_audit().await;
    let (mut after, mut read) = (0, 0);
    let gap = loop {
        let found = control.store().audit_of_grant(&permit, trace.end + LONGEST_ANSWER, after, PAGE).await?;
        let count = found.entries.len();
        (after, read) = (found.searched_to, read + count);
        for entry in found.entries {
            trace.take(entry.record);
        }
        if count < PAGE {
            break trace.gap();
        }
        if read >= MOST_RECORDS || trace.changes.len() >= MOST_CHANGES {
            break Some("there are too many to list, so these are only the first; `keelward audit list` has the rest");
        }
    };
    Ok(GrantUse { status, changes: trace.into_changes(), gap })
}

/// The changes of one grant, while its requester's records are being read.
struct Trace<'a> {
    request: &'a AccessRequest,
    binding: String,
    start: Timestamp,
    end: Timestamp,
    has_beginning: bool,
    has_clipped_path: bool,
    /// `None` is a change that turned out not to be one, or to be another grant's.
    changes: Vec<Option<GrantChange>>,
    /// The requests to clusters, by their ID and their method and path.
    requests: HashMap<(String, String), AlikeRequests>,
}

/// Requests whose records cannot be told apart. All of a Helm job's have one ID, so there may be several.
struct AlikeRequests {
    /// The action of each one's first record.
    action: String,
    /// The positions in `changes` of those that have no result yet.
    unanswered: VecDeque<usize>,
    /// How many were refused after they had been allowed, and so will get none.
    refusals: usize,
}

impl<'a> Trace<'a> {
    /// There is none for a request that was never granted.
    fn new(request: &'a AccessRequest) -> Option<Self> {
        let planned_end = request.ends_at?;
        Some(Self {
            request,
            binding: request.policy.reference().to_string(),
            start: request.started_at()?,
            end: request.closed.as_ref().map_or(planned_end, |closure| closure.at),
            has_beginning: false,
            has_clipped_path: false,
            changes: Vec::new(),
            requests: HashMap::new(),
        })
    }

    fn take(&mut self, record: Record) {
        self.has_beginning |= record.action == "request/create" && record.name == self.request.id;
        let key = (record.request_id.clone(), record.operation.clone());
        if let Some(alike) = self.requests.get_mut(&key) {
            if record.action == RESULT_ACTION {
                if let Some(position) = alike.unanswered.pop_front() {
                    self.take_result(position, &record);
                }
                return;
            }
            if record.outcome == Outcome::Refused {
                alike.refusals += 1;
            }
            let is_second_decision = record.action != alike.action || record.reason.starts_with(STOCK_ROLE_REASON);
            if is_second_decision {
                return;
            }
        }
        if !self.is_under_grant(&record) {
            return;
        }

        self.has_clipped_path |= may_be_clipped(&record.operation);
        if let Some(attributes) = attributes_of(&record) {
            if !attributes.is_read() || attributes.is_interactive() {
                let first = AlikeRequests { action: record.action.clone(), unanswered: VecDeque::new(), refusals: 0 };
                self.requests.entry(key).or_insert(first).unanswered.push_back(self.changes.len());
                self.changes.push(Some(in_cluster(record, &attributes)));
            }
        } else if let Some(change) = on_platform(record) {
            self.changes.push(Some(change));
        }
    }

    /// Replicas hear of a grant's end a moment late, and their clocks differ a little.
    fn is_under_grant(&self, record: &Record) -> bool {
        let slack = Duration::from_secs(5);
        record.outcome == Outcome::Allowed
            && record.binding == self.binding
            && (self.start - slack..self.end + slack).contains(&record.time)
    }

    fn take_result(&mut self, position: usize, record: &Record) {
        let slot = &mut self.changes[position];
        let (Some(change), Some((grant, result))) = (&mut *slot, WriteResult::from_reason(&record.reason)) else {
            return;
        };
        change.result = Some(result);
        change.record.name.clone_from(&record.name);
        if grant != self.request.id || result == WriteResult::NotDone {
            *slot = None;
        }
    }

    fn gap(&self) -> Option<&'static str> {
        if !self.has_beginning {
            Some("the audit log no longer has the beginning of this grant")
        } else if self.has_clipped_path {
            Some("a request's path is too long for its record to say what it did; `keelward audit list` shows it")
        } else {
            None
        }
    }

    fn into_changes(mut self) -> Vec<GrantChange> {
        for alike in self.requests.values() {
            for &position in alike.unanswered.iter().take(alike.refusals) {
                self.changes[position] = None;
            }
        }
        let mut changes: Vec<GrantChange> = self.changes.into_iter().flatten().collect();
        for change in &mut changes {
            let has_ended = matches!(change.result, Some(WriteResult::Token(end)) if end <= self.end);
            if has_ended || change.result == Some(WriteResult::DryRun) {
                change.remnant = None;
            }
        }
        changes
    }
}

/// The gateway's records have the method and the path of their request.
fn attributes_of(record: &Record) -> Option<Attributes> {
    let (method, path) = record.operation.split_once(' ')?;
    match request::parse(&method.parse().ok()?, path, None) {
        Ok(Target::Resource(attributes)) if path.starts_with('/') => Some(attributes),
        _ => None,
    }
}

fn in_cluster(record: Record, attributes: &Attributes) -> GrantChange {
    let Attributes { verb, group, resource, .. } = attributes;
    let is_workload = WORKLOAD_KINDS.iter().any(|kind| kind.group == group && kind.resource == resource);
    let remnant = match (group.as_str(), resource.as_str()) {
        _ if is_shell(attributes) => Some(Remnant::Workload),
        // What a deleted webhook or policy refused stays allowed.
        (ADMISSION_GROUP, _) => Some(Remnant::Admission),
        _ if verb.starts_with("delete") => None,
        (RBAC_GROUP, _) => Some(Remnant::Binding),
        ("", "serviceaccounts/token") | ("certificates.k8s.io", "certificatesigningrequests/approval") => {
            Some(Remnant::Token)
        }
        ("", "pods/ephemeralcontainers" | "nodes/proxy") => Some(Remnant::Workload),
        _ if is_workload => Some(Remnant::Workload),
        _ => None,
    };
    let (verb, resource) = match resource.split_once('/') {
        Some((resource, subresource)) if attributes.is_interactive() => (subresource, resource),
        _ => (&**verb, resource.as_str()),
    };
    GrantChange { record, verb: verb.into(), resource: resource.into(), result: None, remnant }
}

/// A change to Keelward itself. One to the policy is stored with its record, so only that is known to be done.
fn on_platform(record: Record) -> Option<GrantChange> {
    let (resource, verb) =
        record.action.split_once('/').filter(|(area, _)| matches!(*area, "platform" | "rbac"))?.1.split_once('/')?;
    if matches!(verb, "read" | "review") {
        return None;
    }
    let remnant = match (resource, verb) {
        ("token" | "cluster" | "notification" | "scraper" | "canary" | "topology" | "plugin", "delete") => None,
        ("token", _) => Some(Remnant::Token),
        ("playbook" | "notification" | "scraper" | "canary" | "topology" | "plugin", "create" | "update") => {
            Some(Remnant::Workload)
        }
        ("config" | "component" | "check" | "connection" | "playbook" | "lock" | "view", _) => None,
        // Deleting counts too: it may lift a deny.
        _ => Some(Remnant::Binding),
    };
    let is_policy = Kind::ALL.iter().any(|kind| <&str>::from(kind).eq_ignore_ascii_case(resource));
    let is_done = is_policy && matches!(verb, "create" | "update" | "delete");
    let result = is_done.then_some(WriteResult::Done);
    let (verb, resource) = (verb.to_owned(), format!("keelward {resource}"));
    Some(GrantChange { record, verb, resource, result, remnant })
}
