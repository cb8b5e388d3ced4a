//! ConfigMaps and Secrets.

use std::collections::BTreeMap;

use async_graphql::{Json, SimpleObject};
use k8s_openapi::{api::core::v1 as core_v1, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use keelward_authority::Result;
use serde::Deserialize;
use serde_json::Value;

use super::summary::{ObjectMetadata, Summary, decode};

#[derive(SimpleObject)]
pub struct ConfigMap {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    data: Json<BTreeMap<String, String>>,
}

impl Summary for ConfigMap {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let config_map: core_v1::ConfigMap = decode(plural, object)?;
        Ok(Self {
            metadata: ObjectMetadata::read(plural, config_map.metadata)?,
            data: Json(config_map.data.unwrap_or_default()),
        })
    }
}

#[derive(SimpleObject)]
pub struct Secret {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    secret_type: String,
    /// In base64 when revealed. Otherwise each value is `(hidden)`.
    data: Json<BTreeMap<String, String>>,
}

/// A Secret, whole or masked. The Kubernetes type cannot hold a masked one, whose values are not base64 on purpose.
#[derive(Deserialize)]
struct SecretAsText {
    metadata: ObjectMeta,
    r#type: String,
    /// A value that was stored as null has no bytes, and Kubernetes sends it back as null.
    data: Option<BTreeMap<String, Option<String>>>,
}

impl Summary for Secret {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let secret: SecretAsText = decode(plural, object)?;
        let mut data = BTreeMap::new();
        for (key, value) in secret.data.unwrap_or_default() {
            data.insert(key, value.unwrap_or_default());
        }
        Ok(Self {
            metadata: ObjectMetadata::read(plural, secret.metadata)?,
            secret_type: secret.r#type,
            data: Json(data),
        })
    }
}
