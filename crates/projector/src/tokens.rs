//! The ServiceAccounts' tokens. Each is bound to an empty Secret, its anchor, and dies ten seconds after it.

use http::Method;
use jiff::Timestamp;
use keelward_fleet::{Account, Anchor, Credentials, Failure, SYSTEM_NAMESPACE, ServiceToken, call};
use keelward_policy::{Invalid, rbac::MANAGED_BY};
use kube::Client;
use serde_json::{Value, json};

use crate::install::found;

/// What is asked for. A managed cluster may grant less.
const LIFE_SECONDS: i64 = 30 * 24 * 3600;
const ANCHOR_TYPE: &str = "keelward.dev/token-anchor";

fn secrets() -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets")
}

fn field<T: serde::de::DeserializeOwned>(value: &Value) -> Result<T, Failure> {
    // Serde's message would quote the value, which may be a token.
    T::deserialize(value).map_err(|_| Invalid::new("the cluster's answer about a token cannot be read").into())
}

pub(crate) async fn request(client: &Client, account: Account, anchor: Anchor) -> Result<ServiceToken, Failure> {
    let bound_to = json!({"apiVersion": "v1", "kind": "Secret", "name": anchor.name, "uid": anchor.uid});
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"expirationSeconds": LIFE_SECONDS, "boundObjectRef": bound_to},
    });
    let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/{}/token", account.name());
    let status = &call(client, Method::POST, &path, &request).await?["status"];
    Ok(ServiceToken {
        token: field(&status["token"])?,
        expires_at: field(&status["expirationTimestamp"])?,
        issued_at: Timestamp::now(),
        anchor,
    })
}

/// A token on an anchor of its own.
pub(crate) async fn fresh(client: &Client, account: Account) -> Result<ServiceToken, Failure> {
    let metadata = json!({"generateName": format!("{}-", account.name()), "labels": {MANAGED_BY.0: MANAGED_BY.1}});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "type": ANCHOR_TYPE, "immutable": true, "metadata": metadata});
    request(client, account, field(&call(client, Method::POST, &secrets(), &secret).await?["metadata"])?).await
}

/// Every anchor's name, behind a number that orders them by age.
pub(crate) async fn anchors(client: &Client) -> Result<Vec<(u64, String)>, Failure> {
    let list =
        call(client, Method::GET, &format!("{}?fieldSelector=type%3D{ANCHOR_TYPE}", secrets()), &Value::Null).await?;
    let anchors = list["items"].as_array().into_iter().flatten().filter_map(|secret| {
        Some((
            secret["metadata"]["resourceVersion"].as_str()?.parse().ok()?,
            secret["metadata"]["name"].as_str()?.into(),
        ))
    });
    Ok(anchors.collect())
}

/// Revokes the tokens from before these. Newer anchors may belong to a `cluster apply` that is under way.
pub(crate) async fn revoke_older(client: &Client, current: &Credentials) -> Result<(), Failure> {
    let anchors = anchors(client).await?;
    let in_use = |name: &String| [&current.gateway, &current.projector].iter().any(|token| token.anchor.name == *name);
    let oldest_in_use = anchors.iter().filter(|(_, name)| in_use(name)).map(|(age, _)| *age).min().unwrap_or(0);
    for (_, name) in anchors.iter().filter(|(age, _)| *age < oldest_in_use) {
        found(call(client, Method::DELETE, &format!("{}/{name}", secrets()), &Value::Null).await)?;
    }
    Ok(())
}
