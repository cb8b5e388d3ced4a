//! How Helm finds the gateway.

use base64::{Engine, prelude::BASE64_STANDARD};
use keelward_authority::{Error, Result};
use keelward_control::{GATEWAY_SERVER_NAME, GatewayAddress};
use keelward_policy::syntax::Name;
use serde_json::json;

use crate::secret_file::SecretFile;

/// A kubeconfig for one cluster, by way of the gateway.
pub(crate) fn kubeconfig(gateway: &GatewayAddress, cluster: &Name, token: &str) -> Result<SecretFile> {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "job",
        "contexts": [{"name": "job", "context": {"cluster": "gateway", "user": "caller"}}],
        "users": [{"name": "caller", "user": {"token": token}}],
        "clusters": [{"name": "gateway", "cluster": {
            "server": format!("https://{}/k8s/{cluster}", gateway.address),
            "tls-server-name": GATEWAY_SERVER_NAME,
            "certificate-authority-data": BASE64_STANDARD.encode(&gateway.ca),
        }}],
    });
    SecretFile::new(&config.to_string()).map_err(Error::internal)
}
