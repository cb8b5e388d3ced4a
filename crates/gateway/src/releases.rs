//! Helm releases, read without the right to read the Secrets that hold them. Only the fields named here leave the
//! gateway: no manifest, no notes, and values only with `helm/releases/readValues`.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use http::Method;
use http_body_util::BodyExt;
use itertools::Itertools;
use keelward_authority::{Ask, Error, Result, State};
use keelward_policy::{Kubernetes, Resource, rbac::DATA_GROUP, syntax::Name};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Visit, attributes::only_value, reply, upstream::Outgoing};

const LARGEST_RELEASE: u64 = 64 << 20;

/// One revision of a release.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: i64,
    pub status: String,
    pub chart: String,
    pub chart_version: String,
    pub app_version: String,
    pub updated: String,
    pub values: Option<Value>,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Secret>,
    metadata: Value,
}

#[derive(Deserialize)]
struct Secret {
    metadata: Value,
    #[serde(default)]
    data: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    name: String,
    version: i64,
    info: Value,
    chart: Chart,
    config: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    metadata: Value,
}

impl Secret {
    /// Helm stores JSON, gzipped and in base64; Kubernetes adds base64 again.
    fn release(&self, with_values: bool) -> Option<Release> {
        let gzipped = BASE64_STANDARD.decode(BASE64_STANDARD.decode(self.data["release"].as_str()?).ok()?).ok()?;
        let stored: Stored =
            serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(&*gzipped).take(LARGEST_RELEASE))).ok()?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        // The label is what was selected, and so what was decided on.
        (self.metadata["labels"]["name"] == stored.name).then(|| Release {
            name: stored.name,
            namespace: text(&self.metadata["namespace"]),
            revision: stored.version,
            status: text(&stored.info["status"]),
            chart: text(&stored.chart.metadata["name"]),
            chart_version: text(&stored.chart.metadata["version"]),
            app_version: text(&stored.chart.metadata["appVersion"]),
            updated: text(&stored.info["last_deployed"]),
            values: with_values.then_some(stored.config),
        })
    }
}

/// With a name, every revision of that release. Without, the latest of each.
pub(crate) async fn read(visit: &Visit, state: &State, query: &str) -> Result<Vec<Release>> {
    let parameter = |key| {
        only_value(query, key)
            .map_err(Error::bad_input)?
            .map(|text| text.parse::<Name>().map_err(Error::from))
            .transpose()
    };
    let (namespace, name, with_values) = (parameter("namespace")?, parameter("name")?, parameter("values")?.is_some());
    let labels = match &namespace {
        Some(namespace) => visit.link.labels(namespace).await,
        None => None,
    };
    let cluster = visit.cluster(state).map_err(|error| visit.refuse(error))?.id();
    let resource = Resource::Kubernetes(Kubernetes {
        cluster,
        namespace: namespace.as_deref(),
        namespace_labels: labels.as_ref(),
        name: name.as_deref(),
    });
    let permit = match with_values {
        true => visit.operation.write(state, Ask::on("helm/releases/readValues", resource)).await?,
        false => visit.operation.read(state, Ask::on("helm/releases/read", resource))?,
    };

    let path =
        namespace.map_or("/api/v1/secrets".into(), |namespace| format!("/api/v1/namespaces/{namespace}/secrets"));
    let selector =
        name.as_ref().map_or("owner=helm,status!=superseded".into(), |name| format!("owner=helm,name={name}"));
    let (mut releases, mut next) = (Vec::new(), String::new());
    loop {
        let mut outgoing =
            Outgoing { groups: vec![DATA_GROUP.into()], ..Outgoing::new(Method::GET, &path, Some("limit=50")) };
        for (key, value) in
            [("labelSelector", &*selector), ("fieldSelector", "type=helm.sh/release.v1"), ("continue", &next)]
        {
            outgoing.set_parameter(key, value);
        }
        let response = visit.send(outgoing, &permit).await?;
        let failed = Error::Unavailable(format!("the cluster answered {} when asked for releases", response.status()));
        let page: Page =
            reply::parse_as_it_comes(response.into_body().map_err(Into::into).boxed_unsync()).await.ok_or(failed)?;
        releases.extend(tokio::task::block_in_place(|| {
            page.items.iter().filter_map(|secret| secret.release(with_values)).collect_vec()
        }));
        next = page.metadata["continue"].as_str().unwrap_or_default().into();
        if next.is_empty() {
            break;
        }
    }
    releases.sort_by(|a, b| (&a.namespace, &a.name, b.revision).cmp(&(&b.namespace, &b.name, a.revision)));
    releases.dedup_by(|older, newest| {
        name.is_none() && (&older.namespace, &older.name) == (&newest.namespace, &newest.name)
    });
    Ok(releases)
}
