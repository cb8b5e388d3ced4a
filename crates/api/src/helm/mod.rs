//! Helm, by the real binary: one fresh process for each operation.
//!
//! Helm talks to the gateway with a token for the caller that ends with the job, so it never sees a cluster
//! credential and a chart can do no more than its caller. Releases are read without Helm, by the gateway.

pub mod charts;
pub mod jobs;
mod process;
mod values;

use http::Method;
use keelward_authority::{Permit, Result};
use keelward_gateway::releases::{Release, SecretPage};
use keelward_policy::syntax::Name;
use serde_json::Value;

use crate::relay::{Collection, Relay, fetch};

pub const READ: &str = "helm/releases/read";

impl Relay {
    /// The latest revision of each release that the caller may see.
    pub async fn releases(&self, namespace: Option<&str>) -> Result<Vec<Release>> {
        let mut places = self.places(namespace, |spot| spot.allows(READ)).await?;
        places.extend(places.is_empty().then(|| namespace.map(Into::into)));
        let mut releases = Vec::new();
        for place in places {
            releases.extend(self.read_releases(place.as_deref(), None, false).await?);
        }
        Ok(releases)
    }

    /// Every revision of one release, newest first.
    pub async fn history(&self, namespace: &str, name: &str, with_values: bool) -> Result<Vec<Release>> {
        let history = self.read_releases(Some(namespace), Some(name), with_values).await?;
        if history.is_empty() {
            return Err(keelward_authority::Error::NotFound(format!("there is no release {name:?} in {namespace}")));
        }
        Ok(history)
    }

    /// The values of every revision, for hiding them. They are read from the Secrets, as Helm is about to.
    async fn stored_values(&self, namespace: &str, name: &str, permit: &Permit) -> Result<Vec<Value>> {
        let path = Collection::new("v1", "secrets").path(Some(namespace), None)?;
        let request =
            self.request(Method::GET, &path, permit)?.query(&[("labelSelector", format!("owner=helm,name={name}"))]);
        let page: SecretPage = fetch(request).await?;
        Ok(page.releases(true).into_iter().filter_map(|release| release.values).collect())
    }

    pub async fn read_releases(
        &self,
        namespace: Option<&str>,
        name: Option<&str>,
        with_values: bool,
    ) -> Result<Vec<Release>> {
        let spot = self.spot(namespace, name).await?;
        let permit = if with_values { spot.write("helm/releases/readValues").await? } else { spot.read(READ)? };
        namespace.into_iter().chain(name).try_for_each(|text| text.parse::<Name>().map(drop))?;
        let query = [("namespace", namespace), ("name", name), ("values", with_values.then_some("true"))];
        let mut releases: Vec<Release> =
            fetch(self.request(Method::GET, "/keelward/v1/releases", &permit)?.query(&query)).await?;
        for release in releases.iter_mut().filter(|release| release.status.starts_with("pending-")) {
            if jobs::was_cut_short(self, release).await? {
                release.status = "interrupted".into();
            }
        }
        Ok(releases)
    }
}
