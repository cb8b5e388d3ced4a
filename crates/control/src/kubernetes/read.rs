//! Reading one object, and finding what its kind is called.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use keelward_authority::{
    Error, Permit, Result,
    actions::{Relayed, Serving},
};
use keelward_kubernetes::{collection::Collection, masking::mask_secret, request::ApiRequest};
use serde_json::Value;

use crate::relay::{Relay, attributes_of, request};

pub(super) fn is_secrets(of: &Collection) -> bool {
    of.api_version == "v1" && of.plural == "secrets"
}

/// Someone with `reveal` alone gets whole Secrets from the gateway, so they are masked here too.
pub(super) fn masked_if_secret(of: &Collection, object: Value) -> Result<Value> {
    if is_secrets(of) { Ok(mask_secret(object)?) } else { Ok(object) }
}

impl Relay {
    /// One object. A Secret is masked unless `reveal` is set.
    pub async fn get(&self, of: &Collection, namespace: Option<&str>, name: &str, reveal: bool) -> Result<Value> {
        let request = request(Method::GET, &of.path(namespace, Some(name))?, &[])?;
        if is_secrets(of) && reveal {
            return self.fetch(&self.permit(&request).await?).await;
        }
        let object = self.fetch(&self.permit_without_values(&request).await?).await?;
        masked_if_secret(of, object)
    }

    /// What a kind is called in URLs. Where the catalogue knows, a refusal can name the action that is missing.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Collection> {
        let catalogue = self.state().policy.catalogue();
        let guess = Collection::new(api_version, &format!("{}s", kind.to_lowercase()));
        if let Some(read) = catalogue.for_request(guess.group(), &guess.plural, "get")
            && !catalogue[read].is_for_whole_group()
        {
            return Ok(Collection { namespaced: catalogue[read].class.is_namespaced(), ..guess });
        }

        let permit = Relayed::discovery(self.operation(), self.state(), self.cluster(), api_version)?;
        let list: APIResourceList = self.fetch(&permit).await?;
        let mut resources = list.resources.into_iter().filter(|resource| !resource.name.contains('/'));
        match resources.find(|resource| resource.kind.eq_ignore_ascii_case(kind)) {
            Some(found) => {
                Ok(Collection { api_version: api_version.into(), plural: found.name, namespaced: found.namespaced })
            }
            None => Err(Error::NotFound(format!("the cluster has no kind {kind:?} in {api_version}"))),
        }
    }

    /// Permits a read whose answer will not show a Secret's values. Secrets are read by their metadata whenever that
    /// will do, so that only a real look is audited as one.
    pub(super) async fn permit_without_values(&self, request: &ApiRequest) -> Result<Permit<Relayed>> {
        let routed = self.route(attributes_of(request)?).await?;
        let allows = |right| self.operation().allows(self.state(), right);
        let by_metadata = routed.reveals_secrets() && (allows(routed.masked_right()) || !allows(routed.right()));
        self.permit_routed(&routed, request, if by_metadata { Serving::Masked } else { Serving::Plain }).await
    }
}
