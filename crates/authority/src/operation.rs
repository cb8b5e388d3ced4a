//! One thing that one actor is doing, and the permits for it.

use std::{net::IpAddr, sync::Arc};

use jiff::Timestamp;
use keelward_policy::{Item, Request, Resource, Verdict, catalogue::ResourceType, syntax::Principal};
use keelward_store::audit::{Outcome, Record};

use crate::{Authority, Caller, Error, Result, State};

/// Proof that an operation was allowed and recorded.
#[derive(Debug)]
#[must_use]
pub struct Permit(pub(crate) ());

/// The grounds on which a permit is asked for.
#[derive(Debug, Clone, Copy)]
pub enum Ask<'a> {
    /// The policy must allow this action on this resource.
    Policy { action: &'a str, resource: Resource<'a>, target: Option<&'a Item> },
    /// No binding is needed: the operation touches only the caller's own affairs, or what a rule outside the
    /// catalogue opens to them, such as being an approver. The action is recorded as given.
    Own { action: &'a str, name: &'a str, cluster: &'a str },
}

impl<'a> Ask<'a> {
    pub fn to(action: &'a str) -> Self {
        Self::on(action, Resource::None)
    }

    pub fn item(action: &'a str, item: &'a Item) -> Self {
        Self::on(action, Resource::Platform(item))
    }

    pub fn on(action: &'a str, resource: Resource<'a>) -> Self {
        Self::Policy { action, resource, target: None }
    }

    pub fn own(action: &'a str, name: &'a str) -> Self {
        Self::Own { action, name, cluster: "" }
    }
}

#[derive(Debug, Clone)]
enum Actor {
    Caller(Caller),
    /// One of Keelward's own jobs, or someone who is signing in. It has no rights under the policy.
    Other(String),
}

#[derive(Clone)]
pub struct Operation {
    pub(crate) authority: Arc<Authority>,
    actor: Actor,
    pub name: String,
    pub request_id: String,
    pub client: Option<IpAddr>,
}

impl Authority {
    pub fn operation(self: &Arc<Self>, caller: Caller, name: impl Into<String>, client: Option<IpAddr>) -> Operation {
        self.begin(Actor::Caller(caller), name.into(), client)
    }

    /// An operation of a background job, or of a caller with no credential yet. `actor` is for the record only.
    pub fn operation_of(self: &Arc<Self>, actor: &str, name: impl Into<String>, client: Option<IpAddr>) -> Operation {
        self.begin(Actor::Other(actor.into()), name.into(), client)
    }

    fn begin(self: &Arc<Self>, actor: Actor, name: String, client: Option<IpAddr>) -> Operation {
        let inherited = if let Actor::Caller(caller) = &actor { caller.request_id.clone() } else { None };
        let request_id = inherited.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Operation { authority: self.clone(), actor, name, request_id, client }
    }
}

impl Operation {
    pub fn authority(&self) -> &Arc<Authority> {
        &self.authority
    }

    pub fn caller(&self) -> Result<&Caller> {
        match &self.actor {
            Actor::Caller(caller) => Ok(caller),
            Actor::Other(_) => Err(Error::Unauthenticated("this needs a token".into())),
        }
    }

    pub fn principal(&self) -> Result<&Principal> {
        self.caller().map(|caller| &caller.principal)
    }

    pub fn actor(&self) -> &str {
        match &self.actor {
            Actor::Caller(caller) => caller.principal.as_str(),
            Actor::Other(name) => name,
        }
    }

    /// Decides and records nothing: for filtering what a permitted list shows.
    pub fn allows(&self, state: &State, ask: Ask) -> bool {
        match ask {
            Ask::Own { .. } => true,
            Ask::Policy { .. } => self
                .request(state, ask)
                .is_ok_and(|request| state.policy.decide(&request, Timestamp::now()).is_allowed()),
        }
    }

    /// The same for many items of one type.
    pub fn filter<'a>(
        &'a self,
        state: &'a State,
        action: &str,
        of: ResourceType,
    ) -> Result<impl Fn(&Item) -> bool + use<'a>> {
        let (principal, action, now) =
            (self.principal()?, state.policy.catalogue().resolve(action, Some(of))?, Timestamp::now());
        Ok(move |item: &Item| {
            state
                .policy
                .decide(&Request { principal, action, resource: Resource::Platform(item), target: None }, now)
                .is_allowed()
        })
    }

    /// A permit to read. Its record is queued.
    pub fn read(&self, state: &State, ask: Ask) -> Result<Permit> {
        self.note(self.judge(state, ask)?)
    }

    /// A permit to change something or to see a secret. Its record is durable first.
    pub async fn write(&self, state: &State, ask: Ask<'_>) -> Result<Permit> {
        self.keep(self.judge(state, ask)?).await
    }

    /// Decides. A refusal is recorded here; an allowance is recorded when it is turned into a permit.
    pub fn judge(&self, state: &State, ask: Ask) -> Result<Judged> {
        let now = Timestamp::now();
        let mut record = self.record(state, ask, now);
        if let Actor::Caller(caller) = &self.actor {
            state.admit(caller, now).map_err(|error| self.refuse_as(record.clone(), error))?;
        }
        let mut verdict = None;
        if let Ask::Policy { .. } = ask {
            let request = self.request(state, ask)?;
            let decided = state.decide(&request, now);
            record.action.clone_from(&state.policy.catalogue()[request.action].name);
            record.binding = decided
                .deciding()
                .map(|found| state.policy.binding(found).key().reference().to_string())
                .unwrap_or_default();
            if !decided.is_allowed() {
                return Err(self.refuse_as(record, Error::Refused(refusal(state, &request, decided))));
            }
            verdict = Some(decided);
        }
        Ok(Judged { record: Record { outcome: Outcome::Allowed, ..record }, verdict })
    }

    pub fn note(&self, judged: Judged) -> Result<Permit> {
        self.authority.audit.queue(judged.record)?;
        Ok(Permit(()))
    }

    pub async fn keep(&self, judged: Judged) -> Result<Permit> {
        self.authority.audit.write(judged.record).await?;
        Ok(Permit(()))
    }

    /// Records a refusal that is not the engine's, and hands the error back.
    pub fn refuse(&self, ask: Ask, error: Error) -> Error {
        self.refuse_as(self.record(&self.authority.last_known(), ask, Timestamp::now()), error)
    }

    /// Records that the stream which `opening` began was cut, and why.
    pub fn ended(&self, opening: Record, why: &Error) {
        let (time, policy_version) = (Timestamp::now(), self.authority.last_known().revision);
        self.refuse_as(Record { outcome: Outcome::Ended, time, policy_version, ..opening }, why.clone());
    }

    fn refuse_as(&self, record: Record, error: Error) -> Error {
        if self.authority.audit.queue(Record { reason: clip(&error.to_string()), ..record }).is_err() {
            tracing::error!(actor = self.actor(), operation = self.name, %error, "a refusal could not be audited");
        }
        error
    }

    fn request<'a>(&'a self, state: &State, ask: Ask<'a>) -> Result<Request<'a>> {
        let Ask::Policy { action, resource, target } = ask else {
            return Err(Error::internal("not a question for the policy"));
        };
        let on = match resource {
            Resource::Platform(item) => Some(item.of),
            _ => None,
        };
        Ok(Request {
            principal: self.principal()?,
            action: state.policy.catalogue().resolve(action, on)?,
            resource,
            target,
        })
    }

    fn record(&self, state: &State, ask: Ask, time: Timestamp) -> Record {
        let text = |part: Option<&str>| part.map(clip).unwrap_or_default();
        let (action, of, cluster, namespace, name) = match ask {
            Ask::Own { action, name, cluster } => (action, None, Some(cluster), None, Some(name)),
            Ask::Policy { action, resource, .. } => match resource {
                Resource::None => (action, None, None, None, None),
                Resource::Kubernetes(at) => (action, Some("kubernetes"), Some(at.cluster.name), at.namespace, at.name),
                Resource::Platform(item) => {
                    (action, Some(item.of.name()), None, item.namespace.as_deref(), item.name.as_deref())
                }
            },
        };
        let caller = match &self.actor {
            Actor::Caller(caller) => Some(caller),
            Actor::Other(_) => None,
        };
        Record {
            time,
            principal: self.actor().into(),
            acting_for: text(caller.and_then(|caller| caller.acting_for.as_ref()).map(Principal::as_str)),
            operation: clip(&self.name),
            action: clip(action),
            cluster: text(cluster.or(name.filter(|_| of == Some("cluster")))),
            resource: text(of),
            namespace: text(namespace),
            name: text(name),
            policy_version: state.revision,
            request_id: self.request_id.clone(),
            credential: text(caller.map(|caller| &*caller.credential.id)),
            client: self.client.map(|address| address.to_string()).unwrap_or_default(),
            ..Record::default()
        }
    }
}

/// An allowance that has not been recorded yet. Its record can still be added to.
#[must_use]
pub struct Judged {
    pub record: Record,
    pub verdict: Option<Verdict>,
}

/// Callers choose most of what a record says, and must not be able to fill the disk with one.
fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(1024)].into()
}

/// The reason, and how to ask for the right if the caller may.
fn refusal(state: &State, request: &Request, verdict: Verdict) -> String {
    let reason = state.policy.reason(request, verdict);
    match state.policy.requestable(request, verdict).next() {
        None => reason,
        Some(offer) => {
            let key = offer.key();
            let policy = if key.namespace.as_deref() == Some("default") {
                key.name.to_string()
            } else {
                key.reference().to_string()
            };
            format!("{reason}. To ask for it: keelward request create {policy} --reason \"...\"")
        }
    }
}
