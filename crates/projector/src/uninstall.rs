//! Taking Keelward out of a cluster, with the projector's own token.
//!
//! The projector deletes the very objects that give it the right to delete, so those go last.

use futures::future::join_all;
use k8s_openapi::{
    Metadata,
    api::{
        core::v1::Namespace,
        rbac::v1::{ClusterRole, ClusterRoleBinding},
    },
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};
use keelward_fleet::{Anchor, Failure, Writer};
use keelward_kubernetes::{
    installation::{Account, SYSTEM_NAMESPACE, groups_rbac},
    rbac::Kind,
};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{paths, tokens};

/// Removes the installation. `own_anchor` is the anchor of the token that the writer uses, unless that is an agent's.
///
/// An agent carries these very requests, so its own objects are left to go with the namespace.
pub(crate) async fn uninstall(writer: &Writer<'_>, own_anchor: Option<&Anchor>) -> Result<(), Failure> {
    let own_role = paths::rbac_of(Account::Projector, Kind::ClusterRole);
    let own_binding = paths::rbac_of(Account::Projector, Kind::ClusterRoleBinding);

    // Whichever of the last deletions is refused, the garbage collector finishes once the namespace is gone.
    let namespace: Namespace = writer.get(&paths::system_namespace()).await?;
    let owner = OwnerReference {
        api_version: "v1".into(),
        kind: "Namespace".into(),
        name: SYSTEM_NAMESPACE.into(),
        uid: namespace.metadata.uid.unwrap_or_default(),
        ..Default::default()
    };
    set_owner::<ClusterRole>(writer, &own_role, &owner).await?;
    set_owner::<ClusterRoleBinding>(writer, &own_binding, &owner).await?;

    for anchor in tokens::list_anchors(writer).await? {
        if own_anchor.is_none_or(|own| own.name != anchor.name) {
            writer.delete(&paths::secret(&anchor.name)).await?;
        }
    }
    for step in groups_rbac(true) {
        writer.delete(&Kind::of(&step).path(step.id())).await?;
    }
    for kind in Kind::ALL {
        writer.delete(&paths::rbac_of(Account::Gateway, kind)).await?;
    }
    writer.delete(&paths::service_account(Account::Gateway)).await?;
    writer.delete(&paths::config_map()).await?;
    writer.delete(&paths::system_namespace()).await?;

    let mut last = vec![own_role, own_binding, paths::service_account(Account::Projector)];
    last.extend(own_anchor.map(|anchor| paths::secret(&anchor.name)));
    delete_together(writer, &last).await;
    Ok(())
}

async fn set_owner<K>(writer: &Writer<'_>, path: &str, owner: &OwnerReference) -> Result<(), Failure>
where
    K: Metadata<Ty = ObjectMeta> + Serialize + DeserializeOwned,
{
    let mut object: K = writer.get(path).await?;
    object.metadata_mut().owner_references = Some(vec![owner.clone()]);
    let _: IgnoredAny = writer.replace(path, &object).await?;
    Ok(())
}

/// Sends the deletions at once, so that each is authorized before any takes effect. Some may be refused even so.
async fn delete_together(writer: &Writer<'_>, paths: &[String]) {
    // These reads open a connection for each deletion beforehand.
    let reads: Vec<_> = paths.iter().map(|path| writer.get::<IgnoredAny>(path)).collect();
    join_all(reads).await;
    let deletions: Vec<_> = paths.iter().map(|path| writer.delete(path)).collect();
    join_all(deletions).await;
}
