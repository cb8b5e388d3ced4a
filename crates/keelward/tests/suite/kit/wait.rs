//! Waiting for an outcome.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use tokio::runtime::Runtime;

/// How long a test waits for anything. It is far longer than anything takes: tests wait for outcomes, and how fast they
/// come is for the benchmarks.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// Asks `holds` again and again until it is true. After [`WAIT_TIMEOUT`] it fails the test, naming `what`.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < WAIT_TIMEOUT, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The runtime of the HTTP clients and the mocks. The tests themselves are not async.
pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs a future to its end.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}
