//! What is known of a job, on every replica.

use std::time::Duration;

use jiff::Timestamp;
use keelward_authority::{Permit, Result, actions::ChangeRelease};
use keelward_store::{Folder, Note, Store};
use serde::{Deserialize, Serialize};

/// A job that has not reported for this long is taken to be dead.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// How long a job is remembered after its last report.
const RETENTION: Duration = Duration::from_secs(30 * 24 * 3600);

/// How far a job has come. The names are a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Progress {
    /// It waits for its turn.
    Queued,
    /// Its chart is being fetched.
    FetchingChart,
    /// Helm is at work on the release.
    Running,
    /// The change was made.
    Succeeded,
    /// It was refused, or Helm reported an error.
    Failed,
    /// Helm was stopped midway: it ran out of time, or its server died.
    Interrupted,
}

/// One run of Helm. The names of its fields are a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// A random ID.
    pub id: String,
    /// Helm's command, such as `install`.
    pub operation: String,
    /// The release's cluster.
    pub cluster: String,
    /// The release's namespace.
    pub namespace: String,
    /// The release's name.
    pub release: String,
    /// The ID of the caller that it runs as.
    pub started_by: String,
    /// When it was queued.
    pub started_at: Timestamp,
    /// How far it has come.
    pub state: Progress,
    /// Why it failed, with the values taken out.
    pub error: Option<String>,
    /// What a dry run would apply. It can hold Secrets, so it is given to the job's starter once and never stored.
    #[serde(skip)]
    pub manifest: Option<String>,
    pub(crate) reported_at: Timestamp,
}

impl Job {
    /// A new job for what the permit allows.
    pub(crate) fn queued(permit: &Permit<ChangeRelease>) -> Self {
        let now = Timestamp::now();
        Self {
            id: hex::encode(rand::random::<[u8; 8]>()),
            operation: permit.change.to_string(),
            cluster: permit.cluster.to_string(),
            namespace: permit.namespace.to_string(),
            release: permit.release.to_string(),
            started_by: permit.operation().actor_name().into_owned(),
            started_at: now,
            state: Progress::Queued,
            error: None,
            manifest: None,
            reported_at: now,
        }
    }

    /// Whether it has ended, well or badly.
    pub fn is_over(&self) -> bool {
        matches!(self.state, Progress::Succeeded | Progress::Failed | Progress::Interrupted)
    }

    /// The job with this ID, whoever asks. One that has fallen silent is interrupted.
    pub(crate) async fn load(store: &Store, id: &str) -> Result<Option<Self>> {
        let Some(mut job) = store.note(&job_note(id)).await? else { return Ok(None) };
        if !job.is_over() && Timestamp::now() >= job.reported_at + LONGEST_SILENCE {
            job.state = Progress::Interrupted;
            job.error = Some("its server stopped".into());
        }
        Ok(Some(job))
    }

    /// The last job that set Helm to work on a release, if it is still remembered.
    pub(crate) async fn load_last(
        store: &Store,
        cluster: &str,
        namespace: &str,
        release: &str,
    ) -> Result<Option<Self>> {
        match store.note(&last_job_note(cluster, namespace, release)).await? {
            Some(id) => Self::load(store, &id).await,
            None => Ok(None),
        }
    }

    /// The jobs that were last asked for on the releases of a cluster, as they were queued.
    pub(crate) async fn latest_as_queued(store: &Store, cluster: &str) -> Result<Vec<Self>> {
        Ok(store.notes_beginning(&Note::new(Folder::HelmLatest, format!("{cluster}/"))).await?)
    }

    /// Makes this the job that [`Job::latest_as_queued`] finds for its release.
    pub(crate) async fn mark_as_latest(&self, store: &Store) -> Result<()> {
        let note = Note::new(Folder::HelmLatest, format!("{}/{}/{}", self.cluster, self.namespace, self.release));
        Ok(store.put_note(&note, self, RETENTION).await?)
    }

    pub(crate) async fn save(&self, store: &Store) -> Result<()> {
        Ok(store.put_note(&job_note(&self.id), self, RETENTION).await?)
    }

    /// Makes this the job that [`Job::load_last`] finds for its release.
    pub(crate) async fn mark_as_last(&self, store: &Store) -> Result<()> {
        let note = last_job_note(&self.cluster, &self.namespace, &self.release);
        Ok(store.put_note(&note, &self.id, RETENTION).await?)
    }
}

fn job_note(id: &str) -> Note<Job> {
    Note::new(Folder::HelmJob, id)
}

fn last_job_note(cluster: &str, namespace: &str, release: &str) -> Note<String> {
    Note::new(Folder::HelmLast, format!("{cluster}/{namespace}/{release}"))
}
