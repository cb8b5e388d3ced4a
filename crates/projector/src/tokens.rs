//! The ServiceAccounts' tokens. Each is bound to an empty Secret, its anchor, and dies ten seconds after it.

use jiff::Timestamp;
use k8s_openapi::{
    List,
    api::{
        authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestSpec},
        core::v1::Secret,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use keelward_fleet::{Anchor, Failure, Reader, ServiceToken, Writer};
use keelward_kubernetes::installation::{ANCHOR_TYPE, Account};
use keelward_policy::{Invalid, rbac::MANAGED_BY};

use crate::paths;

/// What is asked for. A managed cluster may grant less.
const LIFE_SECONDS: i64 = 30 * 24 * 3600;

/// An anchor that a cluster holds.
pub(crate) struct ListedAnchor {
    /// The Secret's name.
    pub name: String,
    /// Its resource version. Later anchors have higher numbers.
    pub version: u64,
}

/// A new token on an anchor that exists.
pub(crate) async fn request(writer: &Writer<'_>, account: Account, anchor: Anchor) -> Result<ServiceToken, Failure> {
    let bound_to = BoundObjectReference {
        api_version: Some("v1".into()),
        kind: Some("Secret".into()),
        name: Some(anchor.name.clone()),
        uid: Some(anchor.uid.clone()),
    };
    let spec = TokenRequestSpec {
        expiration_seconds: Some(LIFE_SECONDS),
        bound_object_ref: Some(bound_to),
        ..Default::default()
    };
    let request = TokenRequest { spec, ..Default::default() };
    let answer: TokenRequest = writer.create(&paths::token(account), &request).await?;
    match answer.status {
        Some(status) if !status.token.is_empty() => Ok(ServiceToken {
            token: status.token,
            anchor,
            issued_at: Timestamp::now(),
            expires_at: status.expiration_timestamp.0,
        }),
        _ => Err(unreadable_answer()),
    }
}

/// A new token on an anchor of its own.
pub(crate) async fn request_on_new_anchor(writer: &Writer<'_>, account: Account) -> Result<ServiceToken, Failure> {
    let metadata = ObjectMeta {
        generate_name: Some(account.anchor_prefix()),
        labels: Some([(MANAGED_BY.0.to_owned(), MANAGED_BY.1.to_owned())].into()),
        ..Default::default()
    };
    let secret = Secret { metadata, type_: Some(ANCHOR_TYPE.into()), immutable: Some(true), ..Default::default() };
    let created: Secret = writer.create(&paths::secrets(), &secret).await?;
    let ObjectMeta { name: Some(name), uid: Some(uid), .. } = created.metadata else {
        return Err(unreadable_answer());
    };
    request(writer, account, Anchor { name, uid }).await
}

fn unreadable_answer() -> Failure {
    Invalid::new("the cluster's answer about a token cannot be read").into()
}

/// Every anchor in the cluster.
pub(crate) async fn list_anchors(reader: &Reader) -> Result<Vec<ListedAnchor>, Failure> {
    let url = format!("{}?fieldSelector=type%3D{ANCHOR_TYPE}", paths::secrets());
    let secrets: List<Secret> = reader.get(&url).await?;
    let mut anchors = Vec::new();
    for secret in secrets.items {
        if let ObjectMeta { name: Some(name), resource_version: Some(version), .. } = secret.metadata
            && let Ok(version) = version.parse()
        {
            anchors.push(ListedAnchor { name, version });
        }
    }
    Ok(anchors)
}

/// The names of the anchors from before those in use. Newer ones may belong to a `cluster apply` that is under way.
pub(crate) fn replaced_anchors(anchors: &[ListedAnchor], in_use: [&str; 2]) -> Vec<String> {
    let used = anchors.iter().filter(|anchor| in_use.contains(&anchor.name.as_str()));
    let Some(oldest_in_use) = used.map(|anchor| anchor.version).min() else { return Vec::new() };
    anchors.iter().filter(|anchor| anchor.version < oldest_in_use).map(|anchor| anchor.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_anchors_from_before_both_in_use_count_as_replaced() {
        let anchors = [("old", 9), ("gateway", 10), ("between", 11), ("projector", 12), ("being-applied", 100)];
        let anchors = anchors.map(|(name, version)| ListedAnchor { name: name.into(), version });
        assert_eq!(replaced_anchors(&anchors, ["gateway", "projector"]), ["old"]);
        assert!(replaced_anchors(&anchors, ["deleted", "also-deleted"]).is_empty());
    }
}
