//! Helm's releases, as Helm stores them in Secrets. Only the fields named here are kept: no manifest and no notes.

use std::io::{BufReader, Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

/// The most bytes of values that are read from one revision.
pub const LARGEST_VALUES: usize = 4 << 20;
/// The most bytes that one Secret may unpack to.
const LARGEST_RELEASE: u64 = 64 << 20;
/// The most bytes that are kept of a field such as the status or the chart's name.
const LONGEST_FIELD: usize = 256;

/// One revision of a release.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The release's name.
    pub name: String,
    /// The namespace of the Secret that holds it.
    pub namespace: String,
    /// The number of this revision, counted from 1.
    pub revision: i64,
    /// Helm's word for its state, such as `deployed` or `failed`.
    pub status: String,
    /// The name of its chart.
    pub chart: String,
    /// The version of its chart.
    pub chart_version: String,
    /// The version of the application, as the chart gives it.
    pub app_version: String,
    /// When it was last deployed, as Helm wrote the time.
    pub updated: String,
    /// The values that it was given. This is `None` unless they were asked for, and are within [`LARGEST_VALUES`].
    pub values: Option<Value>,
}

/// One page of a cluster's list of the Secrets that hold releases.
#[derive(Deserialize)]
pub struct SecretPage {
    items: Vec<Secret>,
    metadata: ListMeta,
}

impl SecretPage {
    /// The releases that can be read. Unpacking them takes time, so do not call this on an async thread.
    pub fn releases(&self, with_values: bool) -> Vec<Release> {
        self.items.iter().filter_map(|secret| secret.release(with_values)).collect()
    }

    /// The cluster's token for the next page, unless this is the last.
    pub fn next(&self) -> Option<&str> {
        self.metadata.continue_.as_deref().filter(|token| !token.is_empty())
    }
}

/// The Secret of `k8s-openapi` decodes every value as it is read, so one that is not base64 would fail the whole page.
#[derive(Deserialize)]
struct Secret {
    #[serde(deserialize_with = "crate::times::without_managed_fields")]
    metadata: ObjectMeta,
    data: Option<SecretData>,
}

#[derive(Deserialize)]
struct SecretData {
    release: Option<String>,
}

impl Secret {
    /// The release in the Secret, unless it cannot be read or is not the one that the Secret's label names.
    fn release(&self, with_values: bool) -> Option<Release> {
        let stored = self.unpack()?;
        // The label is what was selected, and so what was decided on.
        let labelled_name = self.metadata.labels.as_ref()?.get("name")?;
        if *labelled_name != stored.name {
            return None;
        }
        let values = if with_values { stored.values() } else { None };
        let chart = &stored.chart.metadata;
        Some(Release {
            name: stored.name,
            namespace: self.metadata.namespace.clone().unwrap_or_default(),
            revision: stored.version,
            status: shorten(&stored.info.status),
            chart: shorten(&chart.name),
            chart_version: shorten(&chart.version),
            app_version: shorten(&chart.app_version),
            updated: shorten(&stored.info.last_deployed),
            values,
        })
    }

    /// Helm stores JSON, gzipped and in base64. Kubernetes adds base64 again.
    fn unpack(&self) -> Option<Stored> {
        let from_kubernetes = self.data.as_ref()?.release.as_ref()?;
        let from_helm = BASE64_STANDARD.decode(from_kubernetes).ok()?;
        let gzipped = BASE64_STANDARD.decode(from_helm).ok()?;
        let json = GzDecoder::new(gzipped.as_slice()).take(LARGEST_RELEASE);
        serde_json::from_reader(BufReader::new(json)).ok()
    }
}

fn shorten(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_FIELD)].to_owned()
}

/// A release in Helm's own format. Whoever can write a Secret chooses what this unpacks to, so no part of it is held as
/// a tree of unknown size.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    name: String,
    version: i64,
    info: Info,
    chart: Chart,
    /// The values. Helm leaves this out when none were given.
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

impl Stored {
    /// The values, unless they are too large.
    fn values(&self) -> Option<Value> {
        let text = match &self.config {
            Some(config) => config.get(),
            None => "{}",
        };
        if text.len() > LARGEST_VALUES {
            return None;
        }
        serde_json::from_str(text).ok()
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, read::GzEncoder};
    use serde_json::json;

    use super::*;

    /// A Secret as Helm would write it, with this name in its label.
    fn secret(label: &str, stored: &str) -> Value {
        let mut gzipped = Vec::new();
        GzEncoder::new(stored.as_bytes(), Compression::fast()).read_to_end(&mut gzipped).unwrap();
        let release = BASE64_STANDARD.encode(BASE64_STANDARD.encode(gzipped));
        json!({"metadata": {"labels": {"name": label}}, "data": {"release": release}})
    }

    fn page(secrets: &[Value]) -> SecretPage {
        serde_json::from_value(json!({"items": secrets, "metadata": {}})).unwrap()
    }

    #[test]
    fn a_forged_release_cannot_unpack_into_a_large_answer() {
        let read = |values: &str| {
            let status = "s".repeat(9000);
            let stored = format!(r#"{{"name": "x", "info": {{"status": "{status}"}}, "config": {values}}}"#);
            page(&[secret("x", &stored)]).releases(true).remove(0)
        };

        let small = read("[0, 0]");
        assert_eq!(small.status.len(), LONGEST_FIELD);
        assert_eq!(small.values, Some(json!([0, 0])));

        let large = read(&format!("[{}0]", "0,".repeat(LARGEST_VALUES / 2)));
        assert_eq!(large.values, None);
    }

    #[test]
    fn values_are_left_out_unless_they_are_asked_for() {
        let page = page(&[secret("shop", r#"{"name": "shop", "config": {"password": "planted"}}"#)]);
        assert_eq!(page.releases(true)[0].values, Some(json!({"password": "planted"})));
        assert_eq!(page.releases(false)[0].values, None);
    }

    #[test]
    fn a_secret_that_is_unreadable_or_labelled_as_another_release_is_skipped() {
        let page = page(&[
            secret("shop", r#"{"name": "shop", "version": 1}"#),
            secret("shop", r#"{"name": "bank", "version": 2}"#),
            json!({"metadata": {"labels": {"name": "shop"}}, "data": {"release": "not base64"}}),
            json!({"metadata": {"labels": {"name": "shop"}}}),
        ]);
        let revisions: Vec<i64> = page.releases(false).iter().map(|release| release.revision).collect();
        assert_eq!(revisions, [1]);
    }
}
