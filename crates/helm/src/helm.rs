//! Starting jobs, and showing them to those who may see them.

use std::{cmp::Reverse, path::PathBuf, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use keelward_authority::{
    Error, Operation, Result, Right,
    actions::{ChangeRelease, Look},
};
use keelward_control::{Control, relay::Relay};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::sleep};
use tracing::Instrument;

use crate::{
    job::{Job, Progress},
    order::{Options, Order},
    run::Run,
    sandbox::find_program,
    scrubbing::secrets_in,
    values,
};

/// Each Helm process takes about 100 MB.
const MOST_JOBS_AT_ONCE: usize = 8;
/// How often a job is read while someone waits for it. It may be running on another replica.
const JOB_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The Helm jobs of one process.
pub struct Helm {
    control: Arc<Control>,
    program: PathBuf,
    timeout: Duration,
    slots: Arc<Semaphore>,
}

impl Helm {
    /// `program` is looked for when a job starts, so a server runs without it. Helm is stopped after `timeout`.
    pub fn new(control: Arc<Control>, program: PathBuf, timeout: Duration) -> Arc<Self> {
        Arc::new(Self { control, program, timeout, slots: Arc::new(Semaphore::new(MOST_JOBS_AT_ONCE)) })
    }

    /// Checks the order and starts it. A dry run is finished when this returns; anything else goes on by itself.
    pub async fn start(&self, relay: Relay, order: Order) -> Result<Job> {
        let Order { namespace, release, task, dry_run, wait } = order;
        let decision = {
            let location = relay.location(Some(namespace.as_str()), Some(release.as_str())).await?;
            ChangeRelease::decide(relay.operation(), relay.state(), task.change(), location.place())?
        };
        let secrets = secrets_in(values::parse(task.values().unwrap_or_default())?);
        let program = find_program(&self.program)?;
        let permit = decision.record().await?;

        let job = Job::queued(&permit);
        job.save(self.control.store()).await?;
        if !dry_run {
            job.mark_as_latest(self.control.store()).await?;
        }
        let span = permit.operation().span();
        let run = Run {
            relay,
            permit,
            options: Options { task, dry_run, wait },
            secrets,
            program,
            timeout: self.timeout,
            slots: self.slots.clone(),
            job: Mutex::new(job.clone()),
        };
        let finished = self.control.jobs().spawn(run.finish().instrument(span));
        if dry_run { finished.await.map_err(Error::internal) } else { Ok(job) }
    }

    /// A job, for whoever started it or for an auditor. Nobody else learns whether it exists.
    pub async fn job(&self, operation: &Operation, id: &str) -> Result<Job> {
        let job = Job::load(self.control.store(), id).await?;
        let started_by = job.as_ref().map(|job| job.started_by.as_str());
        operation.look(&operation.state()?, Look::HelmJob { id, started_by })?;
        job.ok_or_else(|| Error::NotFound(format!("there is no Helm job {id:?}")))
    }

    /// The same, once the job is over or is in another state than `state`.
    pub async fn job_after(&self, operation: &Operation, id: &str, state: Progress) -> Result<Job> {
        let job = self.job(operation, id).await?;
        if job.state != state || job.is_over() {
            return Ok(job);
        }
        self.next(operation, &job).await
    }

    /// The latest job of each release, newest first, of those that the caller started. An auditor gets everyone's.
    pub async fn latest_jobs(
        &self,
        operation: &Operation,
        cluster: &str,
        namespace: Option<&str>,
        release: Option<&str>,
    ) -> Result<Vec<Job>> {
        let state = operation.state()?;
        let me = operation.principal()?.as_str();
        operation.look(&state, Look::HelmJob { id: "", started_by: Some(me) })?;
        let is_auditor = operation.allows(&state, Right::ReadAudit);

        let mut jobs = Vec::new();
        for queued in Job::latest_as_queued(self.control.store(), cluster).await? {
            let is_wanted = namespace.is_none_or(|namespace| namespace == queued.namespace)
                && release.is_none_or(|release| release == queued.release);
            if is_wanted && (is_auditor || queued.started_by == me) {
                jobs.extend(Job::load(self.control.store(), &queued.id).await?);
            }
        }
        jobs.sort_by_key(|job| Reverse(job.started_at));
        Ok(jobs)
    }

    /// A job once it has left the state that it has in `last`, which must not be over. The wait ends with an error if
    /// the caller's credential does.
    pub async fn next(&self, operation: &Operation, last: &Job) -> Result<Job> {
        loop {
            sleep(JOB_POLL_INTERVAL).await;
            operation.state()?.admit(operation.caller()?, Timestamp::now())?;
            let current = Job::load(self.control.store(), &last.id).await?;
            if current.is_none_or(|job| job.state != last.state) {
                return self.job(operation, &last.id).await;
            }
        }
    }

    /// A job as it is, and then at each step until it is over.
    pub async fn watch_job(
        self: &Arc<Self>,
        operation: &Operation,
        id: &str,
    ) -> Result<impl Stream<Item = Result<Job>> + Send + use<>> {
        let first = self.job(operation, id).await?;
        let watch = JobWatch { helm: self.clone(), operation: operation.clone(), last: first.clone() };
        Ok(stream::iter([Ok(first)]).chain(stream::try_unfold(watch, JobWatch::next_step)))
    }
}

/// Someone who follows a job, and what they saw last.
struct JobWatch {
    helm: Arc<Helm>,
    operation: Operation,
    last: Job,
}

impl JobWatch {
    async fn next_step(mut self) -> Result<Option<(Job, Self)>> {
        if self.last.is_over() {
            return Ok(None);
        }
        self.last = self.helm.next(&self.operation, &self.last).await?;
        Ok(Some((self.last.clone(), self)))
    }
}
