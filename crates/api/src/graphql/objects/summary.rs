//! What reading any kind of object takes.

use async_graphql::{Json, OutputType, SimpleObject};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use keelward_authority::{Error, Result};
use keelward_kubernetes::times;
use keelward_policy::syntax::Labels;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A GraphQL type that sums up a Kubernetes object.
pub trait Summary: OutputType + Sized {
    /// Reads an object of the collection `plural`. The items of a list do not say what kind they are.
    fn read(plural: &str, object: &Value) -> Result<Self>;
}

/// The fields that every summary begins with.
#[derive(SimpleObject)]
pub struct ObjectMetadata {
    name: String,
    namespace: Option<String>,
    labels: Json<Labels>,
    created_at: Option<Timestamp>,
    uid: String,
    /// It differs after any change to the object.
    resource_version: String,
    /// The object that controls it.
    owner: Option<Owner>,
}

#[derive(SimpleObject)]
pub struct Owner {
    kind: String,
    name: String,
    uid: String,
}

impl ObjectMetadata {
    pub(super) fn read(plural: &str, metadata: ObjectMeta) -> Result<Self> {
        let controller = metadata.owner_references.into_iter().flatten().find(|owner| owner.controller == Some(true));
        Ok(Self {
            name: required(plural, "metadata.name", metadata.name)?,
            namespace: metadata.namespace,
            labels: Json(metadata.labels.unwrap_or_default()),
            created_at: metadata.creation_timestamp.map(|time| time.0),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            owner: controller.map(|owner| Owner { kind: owner.kind, name: owner.name, uid: owner.uid }),
        })
    }
}

/// Reads an object as its Kubernetes type.
pub(super) fn decode<T: DeserializeOwned>(plural: &str, object: &Value) -> Result<T> {
    let mut object = object.clone();
    times::clamp(&mut object);
    // Only the path is kept, because the parser's own words could quote a Secret's value.
    serde_path_to_error::deserialize(object).map_err(|error| unreadable(plural, &error.path().to_string()))
}

/// A field that every stored object has, although its Kubernetes type makes it optional.
pub(super) fn required<T>(plural: &str, path: &str, field: Option<T>) -> Result<T> {
    field.ok_or_else(|| unreadable(plural, path))
}

fn unreadable(plural: &str, path: &str) -> Error {
    Error::Unavailable(format!("one of the cluster's {plural} cannot be read, at {path:?}"))
}
