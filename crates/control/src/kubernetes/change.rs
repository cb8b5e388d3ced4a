//! Changing one object.

use http::Method;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::Namespace,
    apimachinery::pkg::apis::meta::v1::{DeleteOptions, ObjectMeta, Preconditions},
};
use keelward_authority::{Error, Result, actions::Serving};
use keelward_kubernetes::{collection::Collection, request::ApiRequest, restart};
use keelward_policy::syntax::Labels;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::relay::{Content, Relay, attributes_of, request};

/// The path of an object that is about to be changed.
pub(super) fn object_path(of: &Collection, namespace: Option<&str>, name: &str) -> Result<String> {
    if of.namespaced && namespace.is_none() {
        return Err(Error::bad_input(format!("{} are namespaced, and no namespace was given", of.plural)));
    }
    Ok(of.path(namespace, Some(name))?)
}

impl Relay {
    /// Applies a JSON merge patch, and returns the object as it then is.
    pub async fn patch(&self, of: &Collection, namespace: Option<&str>, name: &str, patch: &Value) -> Result<Value> {
        let request = request(Method::PATCH, &object_path(of, namespace, name)?, &[])?;
        self.submit(&self.permit(&request).await?, Content::merge_patch(patch)?).await
    }

    /// Sets a workload's number of replicas, through its `scale` subresource.
    pub async fn scale(&self, of: &Collection, namespace: Option<&str>, name: &str, replicas: u32) -> Result<()> {
        let scale = Collection { plural: format!("{}/scale", of.plural), ..of.clone() };
        self.patch(&scale, namespace, name, &json!({"spec": {"replicas": replicas}})).await?;
        Ok(())
    }

    /// Restarts a workload, as `kubectl rollout restart` does.
    pub async fn restart(&self, of: &Collection, namespace: Option<&str>, name: &str) -> Result<()> {
        let request = request(Method::PATCH, &object_path(of, namespace, name)?, &[])?;
        let routed = self.route(attributes_of(&request)?).await?;
        let now = Timestamp::now();
        let serving =
            if routed.may_be_restart(self.operation().principal()?) { Serving::Restart(now) } else { Serving::Plain };
        let permit = self.permit_routed(&routed, &request, serving).await?;
        let workload: Value = self.submit(&permit, Content::merge_patch(&restart::patch(now))?).await?;
        // This is learnt from the answer, because a right to restart need not come with one to read.
        if workload["spec"]["paused"] == true {
            return Err(Error::bad_input(format!(
                "{name} is paused, so its pods will not restart until it is resumed"
            )));
        }
        Ok(())
    }

    /// Deletes an object, and in the background what it owns. With `uid`, another object of the same name is left alone.
    pub async fn delete(
        &self,
        of: &Collection,
        namespace: Option<&str>,
        name: &str,
        uid: Option<String>,
    ) -> Result<()> {
        let request = request(Method::DELETE, &object_path(of, namespace, name)?, &[])?;
        let preconditions = uid.map(|uid| Preconditions { uid: Some(uid), resource_version: None });
        let options =
            DeleteOptions { propagation_policy: Some("Background".into()), preconditions, ..Default::default() };
        match self.submit::<IgnoredAny>(&self.permit(&request).await?, Content::json(&options)?).await {
            Err(Error::BadInput(why)) if why.contains("UID in") => {
                Err(Error::Conflict(format!("another object has taken the name {name}, so nothing was deleted")))
            }
            outcome => outcome.map(drop),
        }
    }

    /// Creates a namespace, and returns it.
    pub async fn create_namespace(&self, name: &str, labels: Labels) -> Result<Value> {
        let request = ApiRequest::create("/api/v1/namespaces", name).map_err(Error::bad_input)?;
        let metadata = ObjectMeta { name: Some(name.into()), labels: Some(labels), ..Default::default() };
        self.submit(&self.permit(&request).await?, Content::json(&Namespace { metadata, ..Default::default() })?).await
    }
}
