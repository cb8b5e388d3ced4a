//! Carrying out steps, a few at a time.

use std::time::Duration;

use futures::{StreamExt, stream};
use http::Method;
use keelward_authority::Permit;
use keelward_fleet::{Failure, call};
use keelward_policy::rbac::Step;
use kube::Client;
use serde_json::Value;

use crate::{
    install::found,
    mirror::Mirror,
    objects::{Found, Kind, render},
};

const IN_FLIGHT: usize = 8;
/// The API server's authorizer sees a write up to 50 ms after it has answered.
pub(crate) const AUTHORIZER_LAG: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Outcome {
    pub done: usize,
    pub failed: Vec<(Step, Failure)>,
}

impl Outcome {
    pub fn merge(&mut self, more: Self) {
        self.done += more.done;
        self.failed.extend(more.failed);
    }

    /// Whether the cluster as a whole wants a pause, as opposed to refusing one object.
    pub fn is_overloaded(&self) -> bool {
        self.failed.iter().any(|(_, failure)| matches!(failure.code(), None | Some(401 | 429 | 503)))
    }
}

pub(crate) struct Writer<'a> {
    pub client: &'a Client,
    pub mirror: &'a Mirror,
    pub _permit: &'a Permit,
}

impl Writer<'_> {
    /// Starts no further step once `go_on` says no, and always waits for those under way: a write abandoned in
    /// flight could land after the revocation that follows it.
    pub async fn run(&self, steps: Vec<Step>, revoking: bool, go_on: impl Fn() -> bool + Sync) -> Outcome {
        let mut outcome = Outcome::default();
        let stop = std::sync::atomic::AtomicBool::new(false);
        let proceed = |_: &Step| std::future::ready(!stop.load(std::sync::atomic::Ordering::Relaxed) && go_on());
        let writes = stream::iter(steps).take_while(proceed).map(async |step| (self.step(&step, revoking).await, step));
        let mut writes = writes.buffer_unordered(IN_FLIGHT).boxed();
        while let Some((result, step)) = writes.next().await {
            match result {
                Ok(()) => outcome.done += 1,
                Err(failure) => outcome.failed.push((step, failure)),
            }
            stop.store(outcome.is_overloaded(), std::sync::atomic::Ordering::Relaxed);
        }
        outcome
    }

    async fn step(&self, step: &Step, revoking: bool) -> Result<(), Failure> {
        let Some(object) = render(step) else { return self.delete(step).await };
        match self.put(step, &object).await {
            // Deleting needs no right to the rules, so a revocation can always be made that way.
            Err(failure) if revoking && matches!(failure.code(), Some(403 | 404 | 422)) => self.delete(step).await,
            // Someone has made an object of our name that refers to another Role, which cannot be edited.
            Err(failure) if failure.code() == Some(422) => {
                self.delete(step).await?;
                self.put(step, &object).await
            }
            other => other,
        }
    }

    /// For RBAC objects a PUT also creates, and it drops whatever someone has added by hand.
    async fn put(&self, step: &Step, object: &Value) -> Result<(), Failure> {
        let kind = Kind::of(step);
        let written =
            call(self.client, Method::PUT, &format!("{}?fieldManager=keelward", kind.path(step.id())), object).await?;
        let written: Found =
            serde_json::from_value(written).map_err(|error| Failure::Unreachable(error.to_string()))?;
        self.mirror.seen.lock().wrote(kind, &written);
        Ok(())
    }

    async fn delete(&self, step: &Step) -> Result<(), Failure> {
        let (kind, path) = (Kind::of(step), Kind::of(step).path(step.id()));
        let answer = found(call(self.client, Method::DELETE, &path, &Value::Null).await)?;
        // A finalizer would keep the object, and its rights, for as long as it liked.
        if let Some(mut kept) = answer.filter(|answer| answer["metadata"]["finalizers"].is_array()) {
            kept["metadata"]["finalizers"].take();
            found(call(self.client, Method::PUT, &path, &kept).await)?;
        }
        self.mirror.seen.lock().deleted(kind, step.id());
        Ok(())
    }
}
