//! An open stream is decided again whenever anything that its decision rested on may have changed: the caller's
//! credential, the policy, its namespace's labels, or the time.
//!
//! Nothing may delay its end: not a reader that has stalled, and not a provider or a cluster that does not answer.

use std::{
    collections::BTreeSet,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::FutureExt;
use http_body::Frame;
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use keelward_authority::{Error, Result};
use keelward_identity::time_until;
use keelward_store::audit::Record;
use tokio::{
    io::copy_bidirectional_with_sizes,
    sync::oneshot,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Body, Visit,
    attributes::Attributes,
    namespaces,
    reply::BoxError,
    route::{Routed, Way},
    streams::Registration,
};

const SPLICE_BUFFER: usize = 64 << 10;
/// How long a new decision may wait for the cluster to say what labels a namespace has.
const DECISION_TIMEOUT: Duration = Duration::from_millis(700);
/// How long a client has to take the end of its stream before it is hung up on.
const HANGUP_DELAY: Duration = Duration::from_millis(200);

pub(crate) struct Leash {
    visit: Visit,
    attributes: Attributes,
    way: Way,
    /// The namespaces that a filtered watch began with.
    shown: Option<BTreeSet<String>>,
    /// The record that opened it.
    record: Box<Record>,
    /// It is listed among the open streams for as long as this is kept.
    _registration: Registration,
}

/// Why a stream must end.
enum End {
    Refused(Error),
    /// The caller's namespaces are no longer those that the watch selects.
    Outdated,
}

impl From<Error> for End {
    fn from(why: Error) -> Self {
        Self::Refused(why)
    }
}

impl Leash {
    pub fn new(
        visit: Visit,
        attributes: Attributes,
        way: Way,
        shown: Option<BTreeSet<String>>,
        record: Box<Record>,
    ) -> Self {
        let _registration = visit.gateway.streams.register(&visit, &attributes);
        Self { visit, attributes, way, shown, record, _registration }
    }

    /// Says when to decide again, if nothing changes before then.
    async fn decide_again(&self) -> Result<Timestamp, End> {
        let Visit { gateway, operation, link, .. } = &self.visit;
        let (state, who, now) = (gateway.authority.state()?, operation.principal()?, Timestamp::now());
        let routed = Routed::new(&state, self.visit.cluster(&state)?, link, &self.attributes).await?;
        if let Some(shown) = &self.shown {
            if routed.way(who) != self.way || *shown != namespaces::visible(&self.visit, &routed).await? {
                return Err(End::Outdated);
            }
        } else if !operation.allows(&state, routed.ask(self.way)) {
            return Err(Error::Refused(state.policy.reason(&routed.request(who), routed.verdict(who))).into());
        }
        Ok(state.policy.next_expiry(now).unwrap_or(Timestamp::MAX))
    }

    async fn right_ended(&self) -> End {
        let Visit { gateway, link, .. } = &self.visit;
        let (mut states, mut namespaces) = (gateway.authority.changes(), link.namespaces.subscribe());
        loop {
            // Boxed, so that a stream at rest does not carry the memory of a decision.
            let next = match Box::pin(timeout(DECISION_TIMEOUT, self.decide_again())).await {
                Ok(Ok(next)) => next,
                Ok(Err(end)) => return end,
                Err(_) => return Error::Unavailable("the cluster's namespaces cannot be read in time".into()).into(),
            };
            let follows_namespaces =
                self.shown.is_some() || gateway.authority.last_known().policy.reads_namespace_labels();
            tokio::select! {
                _ = states.changed() => {}
                _ = namespaces.changed(), if follows_namespaces => {}
                () = sleep(time_until(next)) => {}
            }
        }
    }

    async fn ended(self) -> End {
        let Visit { gateway, operation, .. } = &self.visit;
        let end = match operation.caller() {
            Ok(caller) => tokio::select! {
                biased;
                why = gateway.identity.credential_ended(caller) => End::Refused(why),
                end = self.right_ended() => end,
            },
            Err(why) => End::Refused(why),
        };
        if let End::Refused(why) = &end {
            operation.ended(*self.record, why);
        }
        end
    }

    /// Joins two upgraded connections. It reads nothing, so it serves SPDY and WebSocket alike.
    pub async fn splice(self, client: OnUpgrade, cluster: OnUpgrade) {
        let copy = async {
            let (client, cluster) = tokio::try_join!(client, cluster).ok()?;
            copy_bidirectional_with_sizes(
                &mut TokioIo::new(client),
                &mut TokioIo::new(cluster),
                SPLICE_BUFFER,
                SPLICE_BUFFER,
            )
            .await
            .ok()
        };
        tokio::select! {
            biased;
            _ = self.ended() => {}
            _ = copy => {}
        }
    }

    /// Ends a body when the stream must end. A client that has stopped reading would never get that far, so
    /// `hangup` is cancelled unless the body is dropped first.
    pub fn hold(self, body: Body, hangup: CancellationToken) -> Body {
        let (announce, ended) = oneshot::channel();
        let watcher = tokio::spawn(self.ended().then(async move |end| {
            let _ = announce.send(end);
            sleep(HANGUP_DELAY).await;
            hangup.cancel();
        }));
        Leashed { open: Some((body, ended)), _watcher: AbortOnDropHandle::new(watcher) }.boxed_unsync()
    }
}

struct Leashed {
    open: Option<(Body, oneshot::Receiver<End>)>,
    _watcher: AbortOnDropHandle<()>,
}

impl http_body::Body for Leashed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some((body, ended)) = &mut self.open else { return Poll::Ready(None) };
        let Poll::Ready(end) = ended.poll_unpin(context) else {
            return Pin::new(body).poll_frame(context);
        };
        self.open = None;
        Poll::Ready(Some(match end {
            Ok(End::Outdated) => Ok(Frame::data(namespaces::expired_event())),
            // Breaking off tells the client that it has not seen everything, as a clean end would not.
            Ok(End::Refused(why)) => Err(why.into()),
            Err(watcher_gone) => Err(watcher_gone.into()),
        }))
    }
}
