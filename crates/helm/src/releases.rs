//! Reading releases. The gateway takes them out of their Secrets, which the caller needs no right to.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use keelward_authority::{DataAction, Error, Result, Right, Topic, actions::ReadReleases, time_until};
use keelward_control::relay::{Coverage, Relay};
use keelward_kubernetes::{
    installation::SYSTEM_NAMESPACE,
    release::{LARGEST_VALUES, Release},
};
use serde_json::Value;
use tokio::{sync::watch, time::sleep};

use crate::job::{Job, Progress};

/// How often a watched release is read.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The latest revision of each release.
pub struct ReleaseList {
    /// Those in the namespaces where the caller may list them.
    pub releases: Vec<Release>,
    /// What to tell the caller, if that is less than they asked for.
    pub warning: Option<String>,
}

/// The releases that the caller may list. If they may list nowhere, it is a refusal.
pub async fn list(relay: &Relay, namespace: Option<&str>) -> Result<ReleaseList> {
    let Coverage { mut places, mut warning } = relay
        .coverage("releases", namespace, |place| {
            !relay.is_withheld(place)
                && relay.operation().allows(relay.state(), Right::Data(DataAction::ReadReleases, place))
        })
        .await?;
    if places == [None] && relay.cluster().withholds_secrets_of(SYSTEM_NAMESPACE) {
        warning = Some(format!("the agent leaves out the releases of {SYSTEM_NAMESPACE}"));
    }
    if places.is_empty() {
        // Asking all the same gets the refusal, with its reason and its record.
        places.push(namespace.map(Into::into));
    }
    let mut releases = Vec::new();
    for namespace in places {
        releases.extend(read(relay, namespace.as_deref(), None, Values::Without).await?);
    }
    Ok(ReleaseList { releases, warning })
}

/// Every revision of one release, newest first.
pub async fn history(relay: &Relay, namespace: &str, name: &str) -> Result<Vec<Release>> {
    read_history(relay, namespace, name, Values::Without).await
}

/// The values that were given for a revision, or for the latest.
pub async fn values(relay: &Relay, namespace: &str, name: &str, revision: Option<i64>) -> Result<Value> {
    let history = read_history(relay, namespace, name, Values::With).await?;
    let found = match revision {
        Some(revision) => history.into_iter().find(|release| release.revision == revision),
        None => history.into_iter().next(),
    };
    let Some(release) = found else {
        return Err(Error::NotFound(format!("{name} has no such revision")));
    };
    release.values.ok_or_else(|| {
        Error::bad_input(format!(
            "the values of {name} are over {} MiB, or cannot be read here; use `helm get values`",
            LARGEST_VALUES >> 20
        ))
    })
}

/// A release's latest revision, as it is and then at each change. It is `None` while the release does not exist.
/// Each reading is decided anew, so the stream ends with an error when the caller's right does.
pub async fn watch_latest(
    relay: Relay,
    namespace: String,
    name: String,
) -> Result<impl Stream<Item = Result<Option<Release>>> + Send + use<>> {
    let authority = relay.control().authority();
    let caller = relay.operation().caller()?;
    let access_changes = authority.changes(Topic::AccessTo(relay.cluster().name.clone(), caller.principal.clone()));
    let credential_changes = authority.changes(Topic::credential_of(caller));

    let first = read_latest(&relay, &namespace, &name).await?;
    let watch = ReleaseWatch { relay, namespace, name, access_changes, credential_changes, last: first.clone() };
    Ok(stream::iter([Ok(first)]).chain(stream::try_unfold(watch, ReleaseWatch::next_change)))
}

/// Someone who follows a release, and what they saw last.
struct ReleaseWatch {
    relay: Relay,
    namespace: String,
    name: String,
    access_changes: watch::Receiver<()>,
    credential_changes: watch::Receiver<()>,
    last: Option<Release>,
}

impl ReleaseWatch {
    async fn next_change(mut self) -> Result<Option<(Option<Release>, Self)>> {
        loop {
            self.wait_for_next_reading().await?;
            let latest = read_latest(&self.relay, &self.namespace, &self.name).await?;
            if !look_the_same(latest.as_ref(), self.last.as_ref()) {
                self.last = latest.clone();
                return Ok(Some((latest, self)));
            }
        }
    }

    /// Waits for the next poll, or for any earlier moment at which the caller's right may have ended.
    async fn wait_for_next_reading(&mut self) -> Result<()> {
        let next_expiry = self.relay.renewed()?.state().policy.next_expiry(Timestamp::now());
        let delay = match next_expiry {
            Some(expiry) => time_until(expiry).min(POLL_INTERVAL),
            None => POLL_INTERVAL,
        };
        tokio::select! {
            () = sleep(delay) => {}
            _ = self.access_changes.changed() => {}
            _ = self.credential_changes.changed() => {}
        }
        Ok(())
    }
}

/// Whether two readings of one release show the same.
fn look_the_same(one: Option<&Release>, other: Option<&Release>) -> bool {
    let (Some(one), Some(other)) = (one, other) else {
        return one.is_none() && other.is_none();
    };
    one.revision == other.revision
        && one.status == other.status
        && one.chart == other.chart
        && one.chart_version == other.chart_version
        && one.app_version == other.app_version
        && one.updated == other.updated
}

/// Whether releases are read with their values, which takes a right of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Values {
    With,
    Without,
}

/// The latest revision, decided by the state of this moment.
async fn read_latest(relay: &Relay, namespace: &str, name: &str) -> Result<Option<Release>> {
    let history = read(&relay.renewed()?, Some(namespace), Some(name), Values::Without).await?;
    Ok(history.into_iter().next())
}

async fn read_history(relay: &Relay, namespace: &str, name: &str, values: Values) -> Result<Vec<Release>> {
    let history = read(relay, Some(namespace), Some(name), values).await?;
    if history.is_empty() {
        return Err(Error::NotFound(format!("there is no release {name:?} in {namespace}")));
    }
    Ok(history)
}

/// With a name, every revision of that release, newest first. Without, the latest of each.
async fn read(relay: &Relay, namespace: Option<&str>, name: Option<&str>, values: Values) -> Result<Vec<Release>> {
    let location = relay.location(namespace, name).await?;
    let decision = ReadReleases::decide(relay.operation(), relay.state(), location.place(), values == Values::With)?;
    let permit = decision.record().await?;

    let mut releases: Vec<Release> = relay.fetch(&permit.relayed()).await?;
    for release in &mut releases {
        if is_interrupted(relay, release).await? {
            release.status = "interrupted".into();
        }
    }
    Ok(releases)
}

/// Whether a release was left pending by a job of ours that will not finish it.
async fn is_interrupted(relay: &Relay, release: &Release) -> Result<bool> {
    if !release.status.starts_with("pending-") {
        return Ok(false);
    }
    let store = relay.control().store();
    let last_job = Job::load_last(store, &relay.cluster().name, &release.namespace, &release.name).await?;
    Ok(last_job.is_some_and(|job| matches!(job.state, Progress::Interrupted | Progress::Failed)))
}
