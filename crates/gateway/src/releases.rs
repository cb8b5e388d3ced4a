//! Helm releases, read without the right to read the Secrets that hold them. Only the fields named here leave the
//! gateway: no manifest, no notes, and values only with `helm/releases/readValues`.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use http::Method;
use keelward_authority::{Ask, Error, Judged, Result, State};
use keelward_policy::{Kubernetes, Resource, syntax::Name};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{
    Visit,
    attributes::{Attributes, only_value},
    backing::{Backing, SecondCheck},
    reply,
    route::Way,
    upstream::Outgoing,
};

const LARGEST_RELEASE: u64 = 64 << 20;
/// The most bytes of values that are read from one revision.
pub const LARGEST_VALUES: usize = 4 << 20;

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
    /// `None` unless they were asked for, and are within [`LARGEST_VALUES`].
    pub values: Option<Value>,
}

#[derive(Deserialize)]
pub struct SecretPage {
    items: Vec<Secret>,
    metadata: Value,
}

#[derive(Deserialize)]
struct Secret {
    metadata: Value,
    #[serde(default)]
    data: Value,
}

/// Whoever can write a Secret chooses what this unpacks to, so no part of it is held as a tree of unknown size.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    name: String,
    version: i64,
    info: Info,
    chart: Chart,
    config: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    status: String,
    last_deployed: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    metadata: ChartMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChartMetadata {
    name: String,
    version: String,
    app_version: String,
}

impl Secret {
    /// Helm stores JSON, gzipped and in base64; Kubernetes adds base64 again.
    fn release(&self, with_values: bool) -> Option<Release> {
        let gzipped = BASE64_STANDARD.decode(BASE64_STANDARD.decode(self.data["release"].as_str()?).ok()?).ok()?;
        let Stored { name, version, info, chart: Chart { metadata: chart }, config } =
            serde_json::from_reader(std::io::BufReader::new(GzDecoder::new(&*gzipped).take(LARGEST_RELEASE))).ok()?;
        let short = |text: &str| text[..text.floor_char_boundary(256)].to_owned();
        // Helm leaves `config` out when no values were given.
        let values = config.as_ref().map_or("{}", |config| config.get());
        // The label is what was selected, and so what was decided on.
        (self.metadata["labels"]["name"] == name).then(|| Release {
            name,
            namespace: self.metadata["namespace"].as_str().unwrap_or_default().into(),
            revision: version,
            status: short(&info.status),
            chart: short(&chart.name),
            chart_version: short(&chart.version),
            app_version: short(&chart.app_version),
            updated: short(&info.last_deployed),
            values: if with_values && values.len() <= LARGEST_VALUES {
                serde_json::from_str(values).ok()
            } else {
                None
            },
        })
    }
}

impl SecretPage {
    pub fn releases(&self, with_values: bool) -> Vec<Release> {
        tokio::task::block_in_place(|| self.items.iter().filter_map(|secret| secret.release(with_values)).collect())
    }
}

fn parameter(query: &str, key: &str) -> Result<Option<Name>> {
    only_value(query, key).map_err(Error::bad_input)?.map(|text| Ok(text.parse()?)).transpose()
}

/// Decides an action on the releases that a query names.
async fn judge(visit: &Visit, state: &State, verb: &str, query: &str) -> Result<Judged> {
    let (namespace, name) = (parameter(query, "namespace")?, parameter(query, "name")?);
    let labels = match &namespace {
        Some(namespace) => visit.link.labels(namespace).await,
        None => None,
    };
    let resource = Resource::Kubernetes(Kubernetes {
        cluster: visit.cluster(state).map_err(|error| visit.refuse(error))?.id(),
        namespace: namespace.as_deref(),
        namespace_labels: labels.as_ref(),
        name: name.as_deref(),
    });
    visit.operation.judge(state, Ask::on(&format!("helm/releases/{verb}"), resource))
}

/// No Kubernetes request says that it is part of an install, so a job asks outright. Only a refusal is recorded.
pub(crate) async fn confirm_change(visit: &Visit, state: &State, query: &str) -> Result<()> {
    let verb = parameter(query, "verb")?.ok_or_else(|| Error::bad_input("the change has no verb"))?;
    judge(visit, state, &verb, query).await.map(drop)
}

/// With a name, every revision of that release. Without, the latest of each.
pub(crate) async fn read(visit: &Visit, state: &State, query: &str) -> Result<Vec<Release>> {
    let (namespace, name) = (parameter(query, "namespace")?, parameter(query, "name")?);
    let with_values = parameter(query, "values")?.is_some();
    let verb = if with_values { "readValues" } else { "read" };
    let judged = judge(visit, state, verb, query).await?;
    let listing = Attributes {
        verb: "list".into(),
        resource: "secrets".into(),
        namespace: namespace.as_ref().map(Name::to_string),
        ..Attributes::default()
    };
    let backing = Backing::new(state, visit.operation.principal()?, &listing, Way::Redacted, judged.verdict);
    let permit = if with_values { visit.operation.keep(judged).await? } else { visit.operation.note(judged)? };
    if visit.may_be_ahead_of_projector(&backing) {
        if let SecondCheck::Fails(why) = visit.second_check(&backing, &permit).await? {
            return Err(Error::Unavailable(why));
        }
        // A lock or a deny may have come in the meantime.
        let _recorded_before = judge(visit, &*visit.gateway.authority.state()?, verb, query).await?;
    }

    let path =
        namespace.map_or("/api/v1/secrets".into(), |namespace| format!("/api/v1/namespaces/{namespace}/secrets"));
    let selector =
        name.as_ref().map_or("owner=helm,status!=superseded".into(), |name| format!("owner=helm,name={name}"));
    let (mut releases, mut next) = (Vec::new(), String::new());
    loop {
        let mut outgoing =
            Outgoing { groups: visit.groups(&backing), ..Outgoing::new(Method::GET, &path, Some("limit=50")) };
        for (key, value) in
            [("labelSelector", &*selector), ("fieldSelector", "type=helm.sh/release.v1"), ("continue", &next)]
        {
            outgoing.set_parameter(key, value);
        }
        let response = visit.send(outgoing, &permit).await?;
        let failed = Error::Unavailable(format!("the cluster answered {} when asked for releases", response.status()));
        let page: SecretPage = reply::parse_as_it_comes(response.into_body()).await.ok_or(failed)?;
        releases.extend(page.releases(with_values));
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_forged_release_cannot_unpack_into_a_large_answer() {
        let read = |numbers: usize| {
            let stored = format!(
                r#"{{"name": "x", "info": {{"status": "{}"}}, "config": [{}0]}}"#,
                "s".repeat(9000),
                "0,".repeat(numbers)
            );
            let mut gzipped = Vec::new();
            flate2::read::GzEncoder::new(stored.as_bytes(), flate2::Compression::fast())
                .read_to_end(&mut gzipped)
                .unwrap();
            let data = json!({"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(gzipped))});
            let release = Secret { metadata: json!({"labels": {"name": "x"}}), data }.release(true).unwrap();
            (release.status.len(), release.values)
        };
        assert_eq!([read(1), read(LARGEST_VALUES / 2)], [(256, Some(json!([0, 0]))), (256, None)]);
    }
}
