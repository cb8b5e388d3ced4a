//! A way to cut off a response whose reader has stalled.
//!
//! hyper asks a body for more only when the client has made room, so a body alone cannot end such a response. The
//! task that writes it has to be dropped: on HTTP/1.1 that is the connection's, and on HTTP/2 the one stream's.

use tokio_util::sync::CancellationToken;

tokio::task_local! {
    static HANGUP: CancellationToken;
}

/// Runs a task that writes responses, until it ends or is hung up on.
pub async fn until_hung_up(task: impl Future) {
    let hangup = CancellationToken::new();
    HANGUP.scope(hangup.clone(), hangup.run_until_cancelled(task)).await;
}

/// The token that drops the current task. It must be called from within [`until_hung_up`].
pub fn current() -> CancellationToken {
    HANGUP.get()
}

/// Runs each HTTP/2 stream so that it can be hung up on by itself.
#[derive(Clone)]
pub struct StreamExecutor;

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for StreamExecutor {
    fn execute(&self, stream: F) {
        tokio::spawn(until_hung_up(stream));
    }
}
