//! The means of acting as someone. Each is made once, and the server gives it to the one part that needs it.

use std::{net::IpAddr, sync::Arc};

use jiff::SignedDuration;
use keelward_policy::{
    object::{Key, Kind},
    syntax::{Name, Principal},
};
use tokio::time::Instant;
use tracing::Span;

use crate::{
    Authority, Caller, CallerClaims, Draft, Error, Operation, Permit, Result, Settings, Snapshot, State, SystemJob,
    actions::RunPlaybook,
    actor::Actor,
    audit::AuditSink,
    judge::{Entry, Judge},
    routing::Routed,
};

/// Makes an authority with an empty state. Whoever keeps the ledger takes the publisher. The linter refuses any other
/// call of this, because a second set of actors could act as anyone.
pub fn start(settings: Settings, audit: Arc<dyn AuditSink>) -> (Publisher, Actors) {
    let authority = Arc::new(Authority::new(settings, audit));
    let system_actor = |job| SystemActor { authority: authority.clone(), job };
    let actors = Actors {
        authenticator: Authenticator(authority.clone()),
        automation: AutomationActor(authority.clone()),
        projector: system_actor(SystemJob::Projector),
        agents: system_actor(SystemJob::Agents),
        policy_follower: system_actor(SystemJob::PolicyFollower),
        housekeeping: system_actor(SystemJob::Housekeeping),
        audit_feed: system_actor(SystemJob::AuditFeed),
        host: system_actor(SystemJob::Host),
    };
    (Publisher(authority), actors)
}

/// Every way to begin an operation without already holding a [`Caller`].
pub struct Actors {
    /// For the code that checks tokens.
    pub authenticator: Authenticator,
    /// For playbooks, notifications and collectors.
    pub automation: AutomationActor,
    /// For [`SystemJob::Projector`].
    pub projector: SystemActor,
    /// For [`SystemJob::Agents`].
    pub agents: SystemActor,
    /// For [`SystemJob::PolicyFollower`].
    pub policy_follower: SystemActor,
    /// For [`SystemJob::Housekeeping`].
    pub housekeeping: SystemActor,
    /// For [`SystemJob::AuditFeed`].
    pub audit_feed: SystemActor,
    /// For [`SystemJob::Host`].
    pub host: SystemActor,
}

/// The means of saying what the newest state is.
pub struct Publisher(Arc<Authority>);

impl Publisher {
    /// The authority that it feeds.
    pub fn authority(&self) -> &Arc<Authority> {
        &self.0
    }

    /// Makes this the state, and wakes those whom the change concerns.
    pub fn publish(&self, state: Arc<State>) {
        self.0.replace_state(state);
    }

    /// Says that the state was the newest at this moment.
    pub fn confirm(&self, at: Instant) {
        self.0.confirm(at);
    }

    /// Says how far this machine's clock is ahead of the database's.
    pub fn note_clock_skew(&self, skew: SignedDuration) {
        self.0.note_clock_skew(skew);
    }

    /// Wakes every subscriber, because the state has turned stale or current.
    pub fn announce_freshness(&self) {
        self.0.subscribers.wake_all();
    }

    /// Begins a change to the newest state, which the caller has just read from the ledger and published.
    pub fn draft<'a>(&self, operation: &'a Operation) -> Draft<'a> {
        Draft::new(operation, Snapshot(self.0.last_known()))
    }
}

/// The means of saying who someone is.
pub struct Authenticator(Arc<Authority>);

impl Authenticator {
    /// The holder of a token that was found genuine.
    pub fn caller(&self, claims: CallerClaims) -> Caller {
        Caller::new(claims)
    }

    /// The same caller, whose token does not count. Their request is followed to its first decision, so that the audit
    /// log says what they tried. That is a refusal, even if they have been unlocked by then.
    pub fn reject(&self, caller: Caller, why: Error) -> Caller {
        caller.rejected(why)
    }

    /// An operation of someone who is signing in or out. They have no rights under the policy.
    pub fn identified(&self, who: &Principal, doing: &str, client: Option<IpAddr>) -> Operation {
        Operation::begin(&self.0, Actor::Identified(who.clone()), doing.into(), client)
    }

    /// An operation that asks an identity provider again about someone.
    pub fn provider(&self, provider: &Name) -> Operation {
        Operation::begin(&self.0, Actor::System(SystemJob::Provider(provider.clone())), "refresh".into(), None)
    }

    /// Records a failed attempt to authenticate, and hands the error back. `attempt` is its action in the audit log.
    pub fn refuse(&self, who: Option<&Principal>, attempt: &str, client: Option<IpAddr>, error: Error) -> Error {
        let actor = who.cloned().map_or(Actor::Unknown, Actor::Identified);
        Operation::begin(&self.0, actor, "authenticate".into(), client).refuse(Entry::new(attempt), error)
    }
}

/// The means of acting as one of Keelward's own jobs.
#[derive(Clone)]
pub struct SystemActor {
    authority: Arc<Authority>,
    job: SystemJob,
}

impl SystemActor {
    /// The authority that judges the job.
    pub fn authority(&self) -> &Arc<Authority> {
        &self.authority
    }

    /// Begins an operation of the job.
    pub fn operation(&self, doing: &str) -> Operation {
        Operation::begin(&self.authority, Actor::System(self.job.clone()), doing.into(), None)
    }

    /// The same, in answer to a request from this address.
    pub fn operation_for(&self, doing: &str, client: IpAddr) -> Operation {
        Operation::begin(&self.authority, Actor::System(self.job.clone()), doing.into(), Some(client))
    }
}

/// The means of acting as a piece of automation, which has only the rights that are bound to its own principal.
pub struct AutomationActor(Arc<Authority>);

impl AutomationActor {
    /// One step of a run, as its playbook.
    pub fn step(&self, run: &Permit<RunPlaybook>, step: &str) -> Result<Operation> {
        self.act_as(&run.playbook, run.acting_for.clone(), &format!("run/{}", run.id), &format!("step {step}"))
    }

    /// The work of a notification or a collector, which nobody starts. `credential_id` stands for its token in the
    /// audit log.
    pub fn unattended(
        &self,
        object: &Key,
        acting_for: Option<Principal>,
        credential_id: &str,
        doing: &str,
    ) -> Result<Operation> {
        if !matches!(object.kind, Kind::Notification | Kind::Scraper | Kind::Canary | Kind::Topology) {
            return Err(Error::internal(format!("{object} does not act by itself")));
        }
        self.act_as(object, acting_for, credential_id, doing)
    }

    fn act_as(
        &self,
        object: &Key,
        acting_for: Option<Principal>,
        credential_id: &str,
        doing: &str,
    ) -> Result<Operation> {
        let principal = object.principal().ok_or_else(|| Error::internal(format!("{object} is no principal")))?;
        let generation = self.0.last_known().records.generation_of(&principal);
        let caller = Caller::without_token(generation, principal, acting_for, credential_id);
        Ok(Operation::new(&self.0, caller, doing, None))
    }
}

/// Someone who has signed in to a cluster directly, and about whom that cluster asks. The guard only objects, so this
/// gives no permit.
pub struct DirectUser(Operation);

impl DirectUser {
    /// The user that a cluster's API server names.
    pub fn new(authority: &Arc<Authority>, who: Principal) -> Self {
        let generation = authority.last_known().records.generation_of(&who);
        Self(Operation::new(authority, Caller::without_token(generation, who, None, "direct"), "guard", None))
    }

    /// A span to decide their request in. It has the request ID of their audit record.
    pub fn span(&self) -> Span {
        self.0.span()
    }

    /// Decides their request by the policy, and records the outcome.
    pub fn check(&self, routed: &Routed) -> Result<()> {
        let judge = Judge::new(&self.0, routed.state);
        if !routed.is_carried() {
            let why = format!("{}, and a cluster is administered only through the gateway", routed.not_carried());
            return Err(self.refuse(&routed.cluster.name, Error::Refused(why)));
        }
        let allowance = judge.by_policy(routed.right())?;
        if let Some(policy) = routed.recording_policy(judge.principal()?) {
            let why = format!("{policy} has shells recorded, so this works only through the gateway");
            return Err(judge.refuse_right(routed.right(), why));
        }
        judge.queue_record(allowance)
    }

    /// Records the refusal of a request that has no action, and hands the error back.
    pub fn refuse(&self, cluster: &str, error: Error) -> Error {
        self.0.refuse_at_gateway(cluster, error)
    }
}
