//! An open stream is decided again whenever anything that its decision rested on may have changed: the caller's
//! credential, the policy, its namespace's labels, or the time.
//!
//! Nothing may delay its end: not a reader that has stalled, and not a provider or a cluster that does not answer.
//!
//! Thousands of streams may be open and idle, so a guard at rest holds neither a decision nor a span. It makes both
//! each time that it wakes.

use std::{future::pending, time::Duration};

use jiff::Timestamp;
use keelward_authority::{
    Error, Result, Right, Sequel, StreamEnd, Topic,
    actions::{Serving, revocation_of_shell},
    routing::{Portion, ServingMode},
    time_until,
};
use keelward_kubernetes::{masking::Form, request::Attributes};
use keelward_policy::{routes::Seal, syntax::Principal};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tracing::Instrument;

use super::{
    ending_notice::{EndingNotices, Expiry},
    registry::{Registration, Stream},
};
use crate::{cluster_request::ClusterRequest, namespaces, seals};

/// How long a new decision may wait for the cluster to say what labels a namespace has.
const DECISION_TIMEOUT: Duration = Duration::from_millis(700);

/// Says when one open stream must end. The stream is listed as open for as long as its guard is kept, and dropping the
/// guard records its end.
pub(crate) struct StreamGuard {
    request: ClusterRequest,
    attributes: Attributes,
    basis: Basis,
    record: Sequel,
    opened_at: Instant,
    /// What the record of its end is to say.
    pub(super) end: StreamEnd,
    /// For a shell on a terminal, where each decision says when its right runs out.
    expiry: Option<watch::Sender<Option<Expiry>>>,
    _registration: Registration,
}

/// How a stream has been served since it opened.
pub(crate) enum Basis {
    /// By one request.
    Whole(Serving),
    /// As a shell.
    Shell {
        /// The seals that have passed its pod.
        seals: Vec<Seal>,
        /// The ID of its recording, if it has one.
        recording: Option<String>,
    },
    /// By merging the watches of this portion of all namespaces, in this form.
    Portion(Box<Portion>, Form),
}

/// Why a stream must end.
pub(super) enum End {
    /// The caller's credential or right has ended, or cannot be confirmed.
    Refused(Error),
    /// The caller's namespaces are no longer those that the watch selects.
    Outdated,
}

impl End {
    pub fn reason(&self) -> Error {
        match self {
            Self::Refused(why) => why.clone(),
            Self::Outdated => {
                Error::Unavailable("the caller's namespaces have changed, so the watch must begin again".into())
            }
        }
    }
}

impl From<Error> for End {
    fn from(why: Error) -> Self {
        Self::Refused(why)
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        // The answer of another subresource, such as an eviction, is guarded too, and is no stream worth a record.
        let attributes = &self.attributes;
        let is_lasting = attributes.verb == "watch" || attributes.is_interactive() || attributes.subresource() == "log";
        if is_lasting || self.end.cut.is_some() {
            let _in_span = self.request.operation.span().entered();
            self.record.stream_ended(&self.end, self.opened_at.elapsed());
        }
    }
}

impl StreamGuard {
    /// The guard of a stream that the cluster has just accepted.
    pub fn new(request: ClusterRequest, attributes: Attributes, basis: Basis, record: Sequel) -> Self {
        let registration = request.gateway.registry.register(Stream {
            request_id: request.operation.request_id().to_owned(),
            principal: request.operation.actor_name().into_owned(),
            cluster: request.link.name().to_string(),
            verb: attributes.verb.to_string(),
            resource: attributes.resource.clone(),
            namespace: attributes.namespace.clone(),
            name: attributes.name.clone(),
            opened_at: Timestamp::now(),
        });
        Self {
            request,
            attributes,
            basis,
            record,
            opened_at: Instant::now(),
            end: StreamEnd::default(),
            expiry: None,
            _registration: registration,
        }
    }

    /// Has each later decision say when the right runs out, and returns the notices of that.
    pub(super) fn ending_notices(&mut self) -> EndingNotices {
        EndingNotices::new(self.expiry.insert(watch::Sender::new(None)).subscribe())
    }

    /// What the stream's request asked for.
    pub(super) fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// Returns when the stream must end.
    pub(super) async fn wait_for_end(&self) -> End {
        let caller = match self.request.operation.caller() {
            Ok(caller) => caller,
            Err(why) => return End::Refused(why),
        };
        let verifier = self.request.gateway.verifier.clone();
        tokio::select! {
            biased;
            why = verifier.credential_ended(caller) => End::Refused(why),
            end = self.right_ended(&caller.principal) => end,
            () = self.request.gateway.stopping.cancelled() => Error::Unavailable("the server is stopping".into()).into(),
        }
    }

    /// Takes the stream off the list, and records why it was cut.
    pub(super) fn close(mut self, end: &End) {
        self.end.cut = Some(end.reason());
    }

    /// Resolves if someone ends this very shell.
    pub(super) async fn ended_by_hand(&self) -> Error {
        let Basis::Shell { recording: Some(recording), .. } = &self.basis else { return pending().await };
        let authority = self.request.operation.authority();
        let id = revocation_of_shell(recording);
        let mut changes = authority.changes(Topic::Credential { principals: Vec::new(), ids: vec![id.clone()] });
        while !authority.last_known().records.revoked.contains_key(&id) {
            let _ = changes.changed().await;
        }
        Error::Refused("an administrator ended it".into())
    }

    async fn right_ended(&self, who: &Principal) -> End {
        let link = &self.request.link;
        let authority = self.request.operation.authority();
        // The Role of a narrowed token need be bound nowhere, so a change to it may concern no cluster.
        let topic =
            if who.limit().is_some() { Topic::Revisions } else { Topic::AccessTo(link.name().clone(), who.clone()) };
        let mut access_changes = authority.changes(topic);
        let mut namespace_changes = link.namespace_changes();
        loop {
            let next_expiry = match Box::pin(self.decide_in_time()).await {
                Ok(next_expiry) => next_expiry,
                Err(end) => return end,
            };
            let depends_on_namespaces =
                matches!(self.basis, Basis::Whole(Serving::OwnNamespaces(_)) | Basis::Portion(..))
                    || authority.last_known().policy.reads_namespace_labels();
            tokio::select! {
                _ = access_changes.changed() => {}
                _ = namespace_changes.changed(), if depends_on_namespaces => {}
                () = sleep(time_until(next_expiry)) => {}
            }
        }
    }

    async fn decide_in_time(&self) -> Result<Timestamp, End> {
        let decision = self.decide_again().instrument(self.request.operation.span());
        match timeout(DECISION_TIMEOUT, decision).await {
            Ok(decided) => decided,
            Err(_) => Err(End::Refused(Error::Unavailable("the cluster's namespaces cannot be read in time".into()))),
        }
    }

    /// Says when to decide again, if nothing changes before then.
    async fn decide_again(&self) -> Result<Timestamp, End> {
        let operation = &self.request.operation;
        let state = operation.state()?;
        let who = operation.principal()?;
        let now = Timestamp::now();
        let cluster = self.request.cluster(&state)?;
        let routed = self.request.link.route(&state, cluster, &self.attributes).await?;

        let is_allowed = match &self.basis {
            Basis::Portion(shown, form) => {
                let view = namespaces::all(&self.request.link).await?;
                match routed.portion(who, *form, &view.labels) {
                    Some(portion) if portion == **shown && !routed.is_wholly_allowed(who, *form) => true,
                    Some(_) => return Err(End::Outdated),
                    None => false,
                }
            }
            Basis::Whole(Serving::Administered(_)) => {
                let administering = Right::Administer(cluster.id()).request(state.policy.catalogue(), who)?;
                let verdict = state.policy.decide(&administering, now);
                if !verdict.is_allowed() {
                    return Err(End::Refused(Error::Refused(state.policy.reason(&administering, verdict))));
                }
                true
            }
            Basis::Whole(Serving::Masked) => operation.allows(&state, routed.masked_right()),
            Basis::Whole(Serving::OwnNamespaces(shown)) => {
                if routed.open_mode(who) != ServingMode::OwnNamespaces {
                    return Err(End::Outdated);
                }
                let visible = namespaces::visible(&self.request, &routed).await?;
                if visible != *shown {
                    return Err(End::Outdated);
                }
                true
            }
            Basis::Shell { seals: passed, recording } => {
                if recording.is_none()
                    && let Some(policy) = routed.recording_policy(who)
                {
                    let why = format!("{policy} now has shells recorded, so this one must be opened again");
                    return Err(End::Refused(Error::Refused(why)));
                }
                if let Some(seal) = seals::new_among(&routed.seals_on(who), passed) {
                    let why =
                        format!("{} now closes indirect routes to {who}, so the shell must be opened again", seal.deny);
                    return Err(End::Refused(Error::Refused(why)));
                }
                operation.allows(&state, routed.right())
            }
            Basis::Whole(_) => operation.allows(&state, routed.right()),
        };
        if !is_allowed {
            let why = match self.record.end_of_grant(&state, now) {
                Some(ended) => format!("{ended}, and {}", routed.reason(who)),
                None => routed.reason(who),
            };
            return Err(End::Refused(Error::Refused(why)));
        }
        if let Some(expiry) = &self.expiry {
            expiry.send_replace(Expiry::of(&state.policy, &routed.request(who), now));
        }
        Ok(state.policy.next_expiry_for(who, now).unwrap_or(Timestamp::MAX))
    }
}
