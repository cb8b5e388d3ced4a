//! A response body that ends when its guard says so.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::FutureExt;
use http_body::Frame;
use http_body_util::BodyExt;
use keelward_fleet::{Body, BoxError};
use tokio::{sync::oneshot, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::guard::{End, StreamGuard};
use crate::namespaces;

/// How long a client has to take the end of its stream before it is hung up on.
const HANGUP_DELAY: Duration = Duration::from_millis(200);

/// Ends a body when the stream must end. A client that has stopped reading would never get that far, so the guard runs
/// in a task of its own, and cancels `hangup` unless the body is dropped first.
pub(super) fn guarded(body: Body, guard: StreamGuard, hangup: CancellationToken) -> Body {
    let (end_sender, end_receiver) = oneshot::channel();
    let task = tokio::spawn(async move {
        let end = guard.wait_for_end().await;
        guard.close(&end);
        let _ = end_sender.send(end);
        sleep(HANGUP_DELAY).await;
        hangup.cancel();
    });
    GuardedBody { open: Some(Open { body, end_receiver }), _guard_task: AbortOnDropHandle::new(task) }.boxed_unsync()
}

struct GuardedBody {
    /// `None` once the guard has ended the stream, which lets go of the cluster's side of it.
    open: Option<Open>,
    _guard_task: AbortOnDropHandle<()>,
}

struct Open {
    body: Body,
    end_receiver: oneshot::Receiver<End>,
}

impl http_body::Body for GuardedBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some(open) = &mut self.open else { return Poll::Ready(None) };
        // The guard is asked first, so that nothing more passes once it has spoken.
        let Poll::Ready(end) = open.end_receiver.poll_unpin(context) else {
            return Pin::new(&mut open.body).poll_frame(context);
        };
        self.open = None;
        let last_frame = match end {
            Ok(End::Outdated) => Ok(Frame::data(namespaces::expired_event())),
            // Breaking off tells the client that it has not seen everything, as a clean end would not.
            Ok(End::Refused(why)) => Err(BoxError::from(why)),
            Err(guard_is_gone) => Err(BoxError::from(guard_is_gone)),
        };
        Poll::Ready(Some(last_frame))
    }
}
