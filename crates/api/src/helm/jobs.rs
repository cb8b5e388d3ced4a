//! Changes to a release. A job outlives its request, waits its turn for the release, and is known to be dead when
//! it stops reporting.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use async_graphql::{Enum, SimpleObject};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::Method;
use jiff::Timestamp;
use keelward_authority::{Ask, Caller, Error, Operation, Permit, Result};
use keelward_gateway::releases::Release;
use keelward_policy::syntax::Name;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    charts::Chart,
    process::{Sandbox, SecretFile, find},
    values,
};
use crate::relay::{GATEWAY_SERVER_NAME, Relay, send};

const HEARTBEAT: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(5);
const MEMORY: Duration = Duration::from_secs(30 * 24 * 3600);
/// Each Helm process takes about 100 MB.
static RUNNING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(8);

pub enum Task {
    Install {
        chart: Chart,
        values: Option<String>,
    },
    Upgrade {
        chart: Chart,
        values: Option<String>,
    },
    /// To the revision before, unless one is given.
    Rollback {
        revision: Option<u32>,
    },
    Uninstall,
}

pub struct Order {
    pub namespace: String,
    pub release: String,
    pub task: Task,
    pub dry_run: bool,
    /// Until the release's workloads are ready.
    pub wait: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[graphql(name = "HelmJobState")]
pub enum Progress {
    Queued,
    FetchingChart,
    Running,
    Succeeded,
    Failed,
    /// Helm was stopped midway: it ran out of time, or its server died.
    Interrupted,
}

/// One run of Helm.
#[derive(Debug, Clone, PartialEq, SimpleObject, Serialize, Deserialize)]
#[graphql(name = "HelmJob")]
pub struct Job {
    pub id: String,
    pub operation: String,
    pub cluster: String,
    pub namespace: String,
    pub release: String,
    pub started_by: String,
    pub started_at: Timestamp,
    pub state: Progress,
    /// Why it failed, with the values taken out.
    pub error: Option<String>,
    /// What a dry run would apply. It is in the mutation's answer alone, and never stored.
    #[serde(skip)]
    pub manifest: Option<String>,
    #[graphql(skip)]
    reported_at: Timestamp,
}

impl Job {
    pub fn is_over(&self) -> bool {
        matches!(self.state, Progress::Succeeded | Progress::Failed | Progress::Interrupted)
    }

    async fn load(operation: &Operation, id: &str) -> Result<Option<Self>> {
        let job: Option<Self> = operation.authority().store().note(&format!("helm-job/{id}")).await?;
        Ok(job.map(|job| match job.is_over() || Timestamp::now() < job.reported_at + SILENCE {
            true => job,
            false => Self { state: Progress::Interrupted, error: Some("its server stopped".into()), ..job },
        }))
    }

    /// A job is its starter's own affair, or an auditor's.
    pub async fn read(operation: &Operation, id: &str) -> Result<Self> {
        let job = Self::load(operation, id).await?;
        let is_own = job.as_ref().is_some_and(|job| job.started_by == operation.actor());
        let _permit = operation.read(
            &*operation.authority().state()?,
            if is_own { Ask::own("helm/jobs/read", id) } else { Ask::to(crate::service::review::READ_AUDIT) },
        )?;
        job.ok_or_else(|| Error::NotFound(format!("there is no Helm job {id:?}")))
    }

    /// The job once it has moved on from this.
    pub async fn next(&self, operation: &Operation) -> Result<Self> {
        loop {
            sleep(Duration::from_millis(100)).await;
            operation.authority().state()?.admit(operation.caller()?, Timestamp::now())?;
            if Self::load(operation, &self.id).await?.is_none_or(|now| now.state != self.state) {
                return Self::read(operation, &self.id).await;
            }
        }
    }
}

fn release_note(folder: &str, cluster: &str, namespace: &str, release: &str) -> String {
    format!("{folder}/{cluster}/{namespace}/{release}")
}

/// Whether a pending release was left so by a job of ours that will not finish it.
pub(super) async fn was_cut_short(relay: &Relay, release: &Release) -> Result<bool> {
    let note = release_note("helm-last", &relay.cluster.name, &release.namespace, &release.name);
    let Some(id) = relay.api.authority.store().note::<String>(&note).await? else { return Ok(false) };
    Ok(Job::load(&relay.operation, &id)
        .await?
        .is_some_and(|job| matches!(job.state, Progress::Interrupted | Progress::Failed)))
}

impl Task {
    fn verb(&self) -> &'static str {
        match self {
            Self::Install { .. } => "install",
            Self::Upgrade { .. } => "upgrade",
            Self::Rollback { .. } => "rollback",
            Self::Uninstall => "uninstall",
        }
    }

    fn values(&self) -> Option<&str> {
        match self {
            Self::Install { values, .. } | Self::Upgrade { values, .. } => values.as_deref(),
            _ => None,
        }
    }
}

struct Run {
    relay: Relay,
    order: Order,
    permit: Permit,
    program: PathBuf,
    secrets: Vec<String>,
    job: Mutex<Job>,
}

impl Relay {
    /// Checks the order and starts it. A dry run is finished when this returns; anything else goes on by itself.
    pub async fn start_helm(self, order: Order) -> Result<Job> {
        let Order { namespace, release, task, .. } = &order;
        let spot = self.spot(Some(namespace), Some(release)).await?;
        let judged = self.operation.judge(&self.state, spot.ask(&format!("helm/releases/{}", task.verb())))?;
        // Helm keeps releases in Secrets. Finding that out midway would leave a release half made.
        let anywhere_in_namespace = self.spot(Some(namespace), None).await?;
        for action in ["k8s/secrets/reveal", "k8s/secrets/write", "k8s/secrets/delete"] {
            let _allowed =
                self.operation.judge(&self.state, anywhere_in_namespace.ask(action)).map_err(|error| match error {
                    Error::Refused(why) => Error::Refused(format!("Helm keeps releases in Secrets, and {why}")),
                    other => other,
                })?;
        }
        drop((namespace.parse::<Name>()?, release.parse::<Name>()?));
        let (secrets, program) =
            (values::texts(values::parse(task.values().unwrap_or_default())?), find(&self.api.config.helm)?);
        let job = Job {
            id: hex::encode(rand::random::<[u8; 8]>()),
            operation: task.verb().into(),
            cluster: self.cluster.name.to_string(),
            namespace: namespace.clone(),
            release: release.clone(),
            started_by: self.operation.actor().into(),
            started_at: Timestamp::now(),
            state: Progress::Queued,
            error: None,
            manifest: None,
            reported_at: Timestamp::now(),
        };
        let (permit, api, dry_run) = (self.operation.keep(judged).await?, self.api.clone(), order.dry_run);
        let run = Arc::new(Run { relay: self, order, permit, program, secrets, job: job.clone().into() });
        run.report(Progress::Queued).await?;
        let finished = api.jobs.spawn(run.finish());
        if dry_run { finished.await.map_err(Error::internal) } else { Ok(job) }
    }
}

impl Run {
    async fn report(&self, state: Progress) -> Result<()> {
        let job = {
            let mut job = self.job.lock();
            (job.state, job.reported_at) = (state, Timestamp::now());
            job.clone()
        };
        Ok(self.relay.api.authority.store().put_note(&format!("helm-job/{}", job.id), &job, MEMORY).await?)
    }

    async fn finish(self: Arc<Self>) -> Job {
        let (store, id) = (self.relay.api.authority.store(), self.job.lock().id.clone());
        let note = |folder| release_note(folder, &self.relay.cluster.name, &self.order.namespace, &self.order.release);
        let (lease, (stop, stopped)) = (note("lease/helm"), tokio::sync::watch::channel(false));
        let work = async {
            let outcome = self.work(&lease, &id, &note("helm-last")).await;
            stop.send_replace(true);
            outcome
        };
        // It is never cut off in the middle of a write, which could then land after the last report.
        let heartbeat = async {
            while tokio::time::timeout(HEARTBEAT, stopped.clone().wait_for(|stopped| *stopped)).await.is_err() {
                let state = self.job.lock().state;
                let _ = self.report(state).await;
                if state != Progress::Queued {
                    let _ = store.lease(&lease, &id, SILENCE).await;
                }
            }
        };
        let (outcome, ()) = tokio::join!(work, heartbeat);
        let state = match &outcome {
            Ok(_) => Progress::Succeeded,
            Err(Error::Unavailable(_)) if self.job.lock().state == Progress::Running => Progress::Interrupted,
            Err(_) => Progress::Failed,
        };
        self.job.lock().error = outcome.as_ref().err().map(ToString::to_string);
        let released = store.release(&lease, &id).await.map_err(Error::from);
        if let Err(error) = self.report(state).await.and(released) {
            tracing::warn!(job = id, %error, "cannot record the end of a Helm job");
        }
        Job { manifest: outcome.ok().filter(|_| self.order.dry_run), ..self.job.lock().clone() }
    }

    async fn work(&self, lease: &str, id: &str, last_job: &str) -> Result<String> {
        let Self { relay: Relay { api, operation, cluster, .. }, order, permit, .. } = self;
        let (store, limit) = (api.authority.store(), api.config.helm_timeout);
        let _slot = loop {
            let slot = RUNNING.acquire().await.map_err(Error::internal)?;
            if store.lease(lease, id, SILENCE).await? {
                break slot;
            }
            drop(slot);
            sleep(Duration::from_millis(200)).await;
        };
        // It may have waited long. The gateway decides again, and knows the namespace's labels of this moment.
        let change = [("verb", order.task.verb()), ("namespace", &order.namespace), ("name", &order.release)];
        send(self.relay.request(Method::GET, "/keelward/v1/helm", permit)?.query(&change)).await?;
        let stored = self.relay.stored_values(&order.namespace, &order.release, permit).await?;
        let mut sandbox = Sandbox::new(self.program.clone(), limit)?;
        let mut flags: Vec<OsString> =
            vec![order.task.verb().into(), format!("--namespace={}", order.namespace).into()];
        let operand = match &order.task {
            Task::Install { chart, values } | Task::Upgrade { chart, values } => {
                self.report(Progress::FetchingChart).await?;
                // A chart's schema can name any file or URL in a `$ref`, and Helm would read it.
                flags.extend(
                    ["--skip-schema-validation".into()].into_iter().chain(values.as_ref().map(|_| "--values=-".into())),
                );
                flags.extend(
                    order.dry_run.then(|| ["--dry-run=server".into(), "--output=json".into()]).into_iter().flatten(),
                );
                Some(chart.fetch(operation, &mut sandbox, permit).await?)
            }
            Task::Rollback { revision } => revision.map(|revision| revision.to_string()),
            Task::Uninstall => None,
        };
        flags.extend(
            (order.dry_run && matches!(order.task, Task::Rollback { .. } | Task::Uninstall))
                .then(|| "--dry-run".into()),
        );
        // Helm gives up a little before it would be stopped, so that it can mark the release as failed.
        flags.extend(
            order.wait.then(|| "--wait".into()).into_iter().chain([format!(
                "--timeout={}ms",
                limit.as_millis() * 9 / 10
            )
            .into()]),
        );

        let caller = Caller { job: Some((lease.into(), id.into())), ..operation.caller()?.clone() };
        let token = api.identity.relay_token(operation, caller, &cluster.name, limit + SILENCE, permit)?;
        let kubeconfig = SecretFile::new(&self.kubeconfig(&token).to_string()).map_err(Error::internal)?;
        flags.push(kubeconfig.flag("kubeconfig"));
        sandbox.is_fetching = false;
        sandbox.secrets.extend(self.secrets.iter().cloned().chain(values::texts(stored)).chain([token]));
        if !order.dry_run {
            store.put_note(last_job, &id, MEMORY).await?;
        }
        self.report(Progress::Running).await?;
        let operands: Vec<_> = [&*order.release].into_iter().chain(operand.as_deref()).collect();
        let output = sandbox.run(&flags, &operands, order.task.values().unwrap_or_default(), permit).await?;
        Ok(serde_json::from_str::<Value>(&output)
            .ok()
            .and_then(|release| Some(release["manifest"].as_str()?.into()))
            .unwrap_or_default())
    }

    fn kubeconfig(&self, token: &str) -> Value {
        let gateway = &self.relay.api.config.gateway;
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "job",
            "contexts": [{"name": "job", "context": {"cluster": "gateway", "user": "caller"}}],
            "users": [{"name": "caller", "user": {"token": token}}],
            "clusters": [{"name": "gateway", "cluster": {
                "server": format!("https://{}/k8s/{}", gateway.address, self.relay.cluster.name),
                "tls-server-name": GATEWAY_SERVER_NAME,
                "certificate-authority-data": BASE64_STANDARD.encode(&gateway.ca),
            }}],
        })
    }
}
