//! Putting Keelward into a cluster with an operator's credentials, and taking it out with its own.

use futures::future::join_all;
use http::Method;
use jiff::Timestamp;
use keelward_fleet::{Account, Credentials, Failure, SYSTEM_NAMESPACE, call, kubeconfig::Operator};
use keelward_policy::{catalogue::RBAC_GROUP, rbac::Id};
use kube::Client;
use serde_json::{Value, json};

use crate::{manifest::CONFIG_MAP, objects::Kind, tokens};

fn path(object: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let api = if object["apiVersion"] == "v1" { "api" } else { "apis" };
    let namespace =
        object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    let plural = format!("{}s", text(&object["kind"]).to_lowercase());
    format!("/{api}/{}/{namespace}{plural}/{}", text(&object["apiVersion"]), text(&object["metadata"]["name"]))
}

fn is_within(wanted: &Value, found: &Value) -> bool {
    wanted
        .as_object()
        .map_or(wanted == found, |fields| fields.iter().all(|(key, wanted)| is_within(wanted, &found[key])))
}

/// Writes the object unless the cluster has it, so that one installed by hand needs no right to write it.
/// Returns whether it wrote.
pub(crate) async fn ensure(client: &Client, object: &Value) -> Result<bool, Failure> {
    let path = path(object);
    if found(call(client, Method::GET, &path, &Value::Null).await)?.is_some_and(|found| is_within(object, &found)) {
        return Ok(false);
    }
    call(client, Method::PATCH, &format!("{path}?fieldManager=keelward&force=true"), object).await.map(|_| true)
}

/// Turns a 404 into `None`.
pub(crate) fn found(answer: Result<Value, Failure>) -> Result<Option<Value>, Failure> {
    match answer {
        Err(failure) if failure.code() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// What tells one cluster from another, whatever address it is reached at.
pub async fn cluster_uid(client: &Client) -> Result<String, Failure> {
    let namespace = call(client, Method::GET, "/api/v1/namespaces/kube-system", &Value::Null).await?;
    Ok(namespace["metadata"]["uid"].as_str().unwrap_or_default().into())
}

/// Nothing can be created in the namespace of an earlier installation while it is still going.
async fn await_removal(client: &Client) -> Result<(), Failure> {
    for _ in 0..120 {
        let namespace =
            found(call(client, Method::GET, &format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}"), &Value::Null).await)?;
        if namespace.is_none_or(|namespace| namespace["metadata"]["deletionTimestamp"].is_null()) {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
    Ok(())
}

/// Applies the installation and returns new tokens, with how many objects had to be written. Safe to repeat.
pub async fn install(operator: &Operator, objects: &[Value]) -> Result<(Credentials, usize), Failure> {
    let client = &operator.client;
    let (uid, mut written) = (cluster_uid(client).await?, 0);
    await_removal(client).await?;
    for object in objects {
        written += usize::from(ensure(client, object).await?);
    }
    let (gateway, projector) =
        (tokens::fresh(client, Account::Gateway).await?, tokens::fresh(client, Account::Projector).await?);
    Ok((
        Credentials { endpoint: operator.endpoint.clone(), uid, gateway, projector, generation: Timestamp::MIN },
        written,
    ))
}

/// Removes the installation, as the projector, which is sawing off its own branch.
pub(crate) async fn uninstall(client: &Client, credentials: &Credentials) -> Result<(), Failure> {
    let delete = async |path: String| found(call(client, Method::DELETE, &path, &Value::Null).await).map(drop);
    let namespace = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}");
    let rbac = |kind: Kind, account: Account| {
        let namespace = matches!(kind, Kind::Role | Kind::RoleBinding).then(|| SYSTEM_NAMESPACE.into());
        kind.path(&Id { namespace, name: account.name().into() })
    };
    let own_rights = [Kind::ClusterRole, Kind::ClusterRoleBinding].map(|kind| (kind, rbac(kind, Account::Projector)));

    // Whichever of its last deletions is refused, the garbage collector finishes once the namespace is gone.
    let uid = &call(client, Method::GET, &namespace, &Value::Null).await?["metadata"]["uid"];
    for (kind, path) in &own_rights {
        let mut object = call(client, Method::GET, path, &Value::Null).await?;
        object["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "Namespace", "name": SYSTEM_NAMESPACE, "uid": uid}]);
        (object["apiVersion"], object["kind"]) = (format!("{RBAC_GROUP}/v1").into(), kind.name().into());
        call(client, Method::PUT, path, &object).await?;
    }
    let own_anchor = &credentials.projector.anchor.name;
    let others = tokens::anchors(client).await?.into_iter().filter(|(_, name)| name != own_anchor);
    let first = others
        .map(|(_, name)| format!("{namespace}/secrets/{name}"))
        .chain(Kind::ALL.map(|kind| rbac(kind, Account::Gateway)))
        .chain([
            format!("{namespace}/serviceaccounts/{}", Account::Gateway.name()),
            format!("{namespace}/configmaps/{CONFIG_MAP}"),
            namespace.clone(),
        ]);
    for path in first {
        delete(path).await?;
    }
    // These go together, over connections opened beforehand, so that each is authorized before any takes effect.
    let last = own_rights.map(|(_, path)| path).into_iter();
    let last = last.chain([
        format!("{namespace}/secrets/{own_anchor}"),
        format!("{namespace}/serviceaccounts/{}", Account::Projector.name()),
    ]);
    join_all(last.clone().map(async |path| call(client, Method::GET, &path, &Value::Null).await)).await;
    join_all(last.map(delete)).await;
    Ok(())
}
