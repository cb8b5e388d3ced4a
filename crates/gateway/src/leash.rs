//! An open stream is decided again whenever anything that its decision rested on may have changed: the policy, its
//! namespace's labels, or the time.

use std::{
    collections::BTreeSet,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http_body::Frame;
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use keelward_authority::{Error, Result};
use keelward_store::audit::Record;
use tokio::io::copy_bidirectional_with_sizes;

use crate::{
    Body, Visit,
    attributes::Attributes,
    namespaces,
    reply::BoxError,
    route::{Routed, Way},
    streams::Registration,
};

const SPLICE_BUFFER: usize = 64 << 10;

pub(crate) struct Leash {
    visit: Visit,
    attributes: Attributes,
    way: Way,
    /// The namespaces that a filtered watch began with.
    shown: Option<BTreeSet<String>>,
    /// The record that opened it.
    record: Box<Record>,
    registration: Registration,
}

/// Why a stream must end.
enum End {
    Refused(Error),
    /// The caller's namespaces are no longer those that the watch selects.
    Outdated,
}

impl Leash {
    pub fn new(
        visit: Visit,
        attributes: Attributes,
        way: Way,
        shown: Option<BTreeSet<String>>,
        record: Box<Record>,
    ) -> Self {
        Self {
            registration: visit.gateway.streams.register(&visit, &attributes),
            visit,
            attributes,
            way,
            shown,
            record,
        }
    }

    /// Says when to check again, if nothing changes before then.
    async fn check(&self) -> Result<Option<Timestamp>> {
        let Visit { gateway, operation, link } = &self.visit;
        let confirmed_until = gateway.identity.confirm(operation.caller()?).await?;
        let (state, who, now) = (gateway.authority.state()?, operation.principal()?, Timestamp::now());
        let routed = Routed::new(&state, self.visit.cluster(&state)?, link, &self.attributes).await?;
        let is_right = match &self.shown {
            Some(shown)
                if routed.way(who) != self.way || *shown != namespaces::visible(&self.visit, &routed).await? =>
            {
                return Ok(None);
            }
            Some(_) => true,
            None => operation.allows(&state, routed.ask(self.way)),
        };
        if !is_right {
            return Err(Error::Refused(state.policy.reason(&routed.request(who), routed.verdict(who))));
        }
        Ok(Some(state.policy.next_expiry(now).map_or(confirmed_until, |expiry| expiry.min(confirmed_until))))
    }

    async fn ended(self) -> End {
        let Visit { gateway, link, .. } = &self.visit;
        let (mut states, mut namespaces) = (gateway.authority.changes(), link.namespaces.subscribe());
        loop {
            // Boxed, so that a stream at rest does not carry the memory of a check.
            let next = match Box::pin(self.check()).await {
                Ok(Some(next)) => next,
                Ok(None) => return End::Outdated,
                Err(why) => {
                    self.visit.operation.ended(*self.record, &why);
                    drop(self.registration);
                    return End::Refused(why);
                }
            };
            let wait = Duration::try_from(next.duration_since(Timestamp::now())).unwrap_or_default();
            let follows_namespaces =
                self.shown.is_some() || gateway.authority.last_known().policy.reads_namespace_labels();
            tokio::select! {
                _ = states.changed() => {}
                _ = namespaces.changed(), if follows_namespaces => {}
                () = tokio::time::sleep(wait.min(Duration::from_secs(3600))) => {}
            }
        }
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

    pub fn hold(self, body: Body) -> Body {
        Leashed(Some((body, self.ended().boxed()))).boxed_unsync()
    }
}

struct Leashed(Option<(Body, BoxFuture<'static, End>)>);

impl http_body::Body for Leashed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some((body, ended)) = &mut self.0 else { return Poll::Ready(None) };
        let Poll::Ready(end) = ended.poll_unpin(context) else {
            return Pin::new(body).poll_frame(context);
        };
        self.0 = None;
        Poll::Ready(Some(match end {
            // Breaking off tells the client that it has not seen everything, as a clean end would not.
            End::Refused(why) => Err(why.into()),
            End::Outdated => Ok(Frame::data(namespaces::expired_event())),
        }))
    }
}
