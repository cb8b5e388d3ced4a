//! Helm releases, read without the right to read the Secrets that hold them. Only the fields of [`Release`] leave the
//! gateway: no manifest, no notes, and values only with `helm/releases/readValues`.

use keelward_authority::{
    Decision, Error, HelmChange, Permit, Result, Snapshot, State,
    actions::{ChangeRelease, ReadReleases},
};
use keelward_fleet::Link;
use keelward_kubernetes::{
    release::{Release, SecretPage},
    request::only_value,
};
use keelward_policy::{
    Kubernetes,
    syntax::{Labels, Name},
};

use crate::{
    bodies,
    cluster_request::ClusterRequest,
    second_check::{self, SecondCheck},
};

/// The releases that a query names.
struct Selection {
    /// One namespace, or all.
    namespace: Option<Name>,
    /// One release, or all.
    name: Option<Name>,
}

impl Selection {
    fn parse(query: &str) -> Result<Self> {
        Ok(Self { namespace: parameter(query, "namespace")?, name: parameter(query, "name")? })
    }

    /// The labels that the namespace has at this moment, if there is one and they can be had.
    async fn labels(&self, link: &Link) -> Option<Labels> {
        let namespace = self.namespace.as_deref()?;
        link.labels(namespace).await
    }

    /// Where the releases are, for a decision. A refusal is recorded if the cluster is gone.
    fn place<'a>(
        &'a self,
        request: &ClusterRequest,
        state: &'a State,
        labels: Option<&'a Labels>,
    ) -> Result<Kubernetes<'a>> {
        let cluster = request.cluster(state).map_err(|error| request.refuse(error))?;
        Ok(Kubernetes {
            cluster: cluster.id(),
            namespace: self.namespace.as_deref(),
            namespace_labels: labels,
            name: self.name.as_deref(),
        })
    }
}

/// The one value of a query parameter, which must be a valid name.
fn parameter(query: &str, key: &str) -> Result<Option<Name>> {
    match only_value(query, key).map_err(Error::bad_input)? {
        Some(text) => Ok(Some(text.parse()?)),
        None => Ok(None),
    }
}

/// No Kubernetes request says that it is part of an install, so a job asks outright. Only a refusal is recorded.
pub(super) async fn confirm_change(request: &ClusterRequest, state: &Snapshot, query: &str) -> Result<()> {
    let Some(verb) = parameter(query, "verb")? else { return Err(Error::bad_input("the change has no verb")) };
    let Ok(change) = verb.parse::<HelmChange>() else {
        return Err(Error::bad_input(format!("{verb} is no change to a release")));
    };
    let selection = Selection::parse(query)?;
    let labels = selection.labels(&request.link).await;
    let place = selection.place(request, state, labels.as_ref())?;
    ChangeRelease::recheck(&request.operation, state, change, place)
}

/// With a name, every revision of that release. Without, the latest of each.
pub(super) async fn read(request: &ClusterRequest, state: &Snapshot, query: &str) -> Result<Vec<Release>> {
    let selection = Selection::parse(query)?;
    let with_values = parameter(query, "values")?.is_some();
    let decision = decide_read(request, state, &selection, with_values).await?;
    let permit = decision.record().await?;

    let link = &request.link;
    if second_check::may_be_ahead_of_projector(link, &permit.listing, &permit.backing) {
        if let SecondCheck::Fails(why) = second_check::ask(link, &permit, &permit.listing, &permit.backing).await? {
            return Err(Error::Unavailable(why));
        }
        // A lock or a deny may have come in the meantime.
        let state = request.operation.state()?;
        let _recorded_before = decide_read(request, &state, &selection, with_values).await?;
    }

    let mut releases = fetch(link, &permit).await?;
    releases.sort_by(|a, b| {
        let by_release = a.namespace.cmp(&b.namespace).then(a.name.cmp(&b.name));
        let newest_first = b.revision.cmp(&a.revision);
        by_release.then(newest_first)
    });
    if permit.name.is_none() {
        releases.dedup_by(|older, newest| older.namespace == newest.namespace && older.name == newest.name);
    }
    Ok(releases)
}

async fn decide_read(
    request: &ClusterRequest,
    state: &Snapshot,
    selection: &Selection,
    with_values: bool,
) -> Result<Decision<ReadReleases>> {
    let labels = selection.labels(&request.link).await;
    let place = selection.place(request, state, labels.as_ref())?;
    ReadReleases::decide(&request.operation, state, place, with_values)
}

/// Reads the permit's releases out of their Secrets, a page at a time.
async fn fetch(link: &Link, permit: &Permit<ReadReleases>) -> Result<Vec<Release>> {
    let mut releases = Vec::new();
    let mut page_token: Option<String> = None;
    loop {
        let response = link.release_secrets(permit, page_token.as_deref()).await?;
        let status = response.status();
        let Some(page) = bodies::parse_json::<SecretPage>(response.into_body()).await else {
            return Err(Error::Unavailable(format!("the cluster answered {status} when asked for releases")));
        };
        releases.extend(tokio::task::block_in_place(|| page.releases(permit.with_values)));
        match page.next() {
            Some(token) => page_token = Some(token.to_owned()),
            None => return Ok(releases),
        }
    }
}
