//! What the agent lets through to its API server. No decision of the policy is made here.

use std::borrow::Cow;

use http::{HeaderMap, Method, header, request::Parts};
use keelward_kubernetes::{
    installation::{ANCHOR_TYPE, Account, SYSTEM_NAMESPACE},
    request::{self, Attributes, Target, only_value, with_parameter},
};
use keelward_policy::{
    catalogue::RBAC_GROUP,
    rbac::{NAME_PREFIX, TEAM_PREFIX},
};
use keelward_tunnel::protocol::{AS_GATEWAY, AS_PROJECTOR};

const STAYS_IN_CLUSTER: &str = "the Secrets and tokens of keelward-system never leave a cluster that has an agent";

/// How a request is to be sent on.
#[derive(Debug, PartialEq)]
pub(crate) struct Passage<'a> {
    /// Whose token it gets.
    pub account: Account,
    pub query: Option<Cow<'a, str>>,
    /// It is safe to send twice, and may share a connection.
    pub may_share: bool,
    /// The answer may lack Secrets that it would otherwise hold, and must say so.
    pub is_partial: bool,
}

/// Lets a request through, or says why not.
pub(crate) fn judge(request: &Parts) -> Result<Passage<'_>, &'static str> {
    let account = match request.headers.get(header::AUTHORIZATION) {
        Some(named) if named == AS_GATEWAY => Account::Gateway,
        Some(named) if named == AS_PROJECTOR => Account::Projector,
        _ => return Err("the request names neither of Keelward's accounts"),
    };
    check_impersonation(&request.headers, account)?;

    let query = request.uri.query();
    let is_plain_read = request.method == Method::GET && !request.headers.contains_key(header::UPGRADE);
    let may_share = is_plain_read && account == Account::Projector;
    let mut passage = Passage { account, query: query.map(Into::into), may_share, is_partial: false };
    let Target::Resource(attributes) = target_of(request, account)? else { return Ok(passage) };

    passage.may_share |= is_plain_read && attributes.verb == "watch";
    let is_in_own_namespace = attributes.namespace.as_deref() == Some(SYSTEM_NAMESPACE);
    let reaches_own_namespace = is_in_own_namespace || attributes.namespace.is_none();
    match (attributes.group.as_str(), attributes.resource.as_str()) {
        ("", "serviceaccounts/token") if is_in_own_namespace => Err(STAYS_IN_CLUSTER),
        ("", "secrets") if reaches_own_namespace => without_own_secrets(passage, &attributes),
        _ => Ok(passage),
    }
}

fn check_impersonation(headers: &HeaderMap, account: Account) -> Result<(), &'static str> {
    for (name, value) in headers {
        let Some(kind) = name.as_str().strip_prefix("impersonate-") else { continue };
        let value = value.as_bytes().trim_ascii();
        if value.starts_with(b"system:") {
            return Err("an agent impersonates no name that begins with `system:`, not even a ServiceAccount's");
        }
        let is_expected = match kind {
            "user" => true,
            "group" => [NAME_PREFIX, TEAM_PREFIX].iter().any(|prefix| value.starts_with(prefix.as_bytes())),
            _ => false,
        };
        if !is_expected || account != Account::Gateway {
            return Err("an agent impersonates only a user and Keelward's own groups, and only for the gateway");
        }
    }
    Ok(())
}

/// What the request asks for. One that could be read in two ways might reach a Secret, and is refused.
fn target_of(request: &Parts, account: Account) -> Result<Target, &'static str> {
    let (path, query) = (request.uri.path(), request.uri.query());
    if request.method == Method::CONNECT || !path.starts_with('/') {
        return Err("an agent connects to nothing but its own API server");
    }
    request::parse(&request.method, path, query).or_else(|ambiguity| {
        // An RBAC object can have a backslash in its name, say, and must still be revoked.
        let has_escaped_slash = path.to_ascii_uppercase().contains("%2F");
        match request::parse(&request.method, &path.replace('%', "_"), query) {
            Ok(Target::Resource(rbac))
                if rbac.group == RBAC_GROUP && account == Account::Projector && !has_escaped_slash =>
            {
                Ok(Target::Resource(rbac))
            }
            _ => Err(ambiguity),
        }
    })
}

/// The cluster does the filtering, by a field selector, so paging, watches and every encoding work as they always do.
fn without_own_secrets<'a>(mut passage: Passage<'a>, attributes: &Attributes) -> Result<Passage<'a>, &'static str> {
    let query = passage.query.as_deref().unwrap_or_default();
    let given = only_value(query, "fieldSelector")?.unwrap_or_default();
    // The projector deletes the empty Secrets that held the tokens from before the cluster had an agent. It may delete no
    // other, because the answer to a deletion can be the whole object.
    let is_for_anchors = match &*attributes.verb {
        "delete" => attributes.name.as_deref().is_some_and(is_anchor_name),
        "list" => given.strip_prefix("type=") == Some(ANCHOR_TYPE),
        _ => false,
    };
    if passage.account == Account::Projector && is_for_anchors {
        return Ok(passage);
    }
    if attributes.namespace.is_some() || !matches!(&*attributes.verb, "list" | "watch") {
        return Err(STAYS_IN_CLUSTER);
    }

    passage.is_partial = true;
    // Ours comes first and is closed, so nothing in theirs can reach into it.
    let mut selector = format!("metadata.namespace!={SYSTEM_NAMESPACE}");
    if !given.is_empty() {
        selector = format!("{selector},{given}");
    }
    passage.query = Some(with_parameter(query, "fieldSelector", &selector).into());
    Ok(passage)
}

fn is_anchor_name(name: &str) -> bool {
    [Account::Gateway, Account::Projector].iter().any(|account| name.starts_with(&account.anchor_prefix()))
}

#[cfg(test)]
mod tests {
    use http::Request;
    use keelward_lab::check_each;

    use super::*;

    const OWN: &str = "/api/v1/namespaces/keelward-system";

    fn request(account: &str, line: &str, headers: &[(&str, &str)]) -> Parts {
        let (method, url) = line.split_once(' ').unwrap();
        let mut request =
            Request::builder().method(method).uri(url.replace("OWN", OWN)).header("authorization", account);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        request.body(()).unwrap().into_parts().0
    }

    #[test]
    fn only_a_person_and_keelwards_groups_are_impersonated() {
        let ana = ("impersonate-user", "oidc:ana");
        let cases = [
            (AS_GATEWAY, vec![ana, ("impersonate-group", "keelward:gateway")], true),
            (AS_GATEWAY, vec![ana, ("impersonate-group", "team:payments")], true),
            (AS_GATEWAY, vec![("impersonate-user", "system:admin")], false),
            (AS_GATEWAY, vec![("impersonate-user", " system:admin")], false),
            (AS_GATEWAY, vec![ana, ("impersonate-user", "system:serviceaccount:a:b")], false),
            (
                AS_GATEWAY,
                vec![ana, ("impersonate-group", "keelward:a"), ("impersonate-group", "system:masters")],
                false,
            ),
            (AS_GATEWAY, vec![ana, ("impersonate-group", "kubeadm:cluster-admins")], false),
            (AS_GATEWAY, vec![ana, ("impersonate-extra-scopes", "all")], false),
            (AS_PROJECTOR, vec![], true),
            (AS_PROJECTOR, vec![ana], false),
            ("Bearer of-its-own", vec![], false),
        ];
        check_each(cases, |(account, headers, passes)| {
            assert_eq!(judge(&request(account, "GET /api/v1/pods", &headers)).is_ok(), passes);
        });
    }

    #[test]
    fn no_request_gets_a_token_or_a_secret_of_keelwards_own() {
        let cases = [
            ("POST OWN/serviceaccounts/keelward-projector/token", false),
            ("POST /api/v1/namespaces/keelward-syste%6D/serviceaccounts/keelward-gateway/token", false),
            ("POST /api/v1/namespaces/shop/serviceaccounts/web/token", true),
            ("GET OWN/secrets/keelward-agent-keys", false),
            ("GET OWN/secrets/keelward-agent-keys/", false),
            ("GET OWN/secrets?fieldSelector=metadata.name%3Dkeelward-agent-keys", false),
            ("GET /api/v1/watch/namespaces/keelward-system/secrets/keelward-agent-keys", false),
            ("PATCH OWN/secrets/keelward-agent-keys", false),
            ("GET OWN/secrets", false),
            ("POST OWN/secrets", false),
            ("DELETE OWN/secrets", false),
            ("DELETE OWN/secrets/keelward-agent-keys", false),
            ("DELETE OWN/secrets/keelward-agent-environment?dryRun=All&propagationPolicy=Orphan", false),
            ("GET /api/v1/namespaces/shop/../keelward-system/secrets", false),
            ("GET /api/v1/secrets?fieldSelector=a&fieldSelector=b", false),
            ("GET /api/v1/namespaces/shop/secrets/db", true),
            ("GET OWN/pods", true),
            ("CONNECT elsewhere.example:443", false),
        ];
        check_each(cases, |(line, passes)| {
            for account in [AS_GATEWAY, AS_PROJECTOR] {
                assert_eq!(judge(&request(account, line, &[])).is_ok(), passes, "{account}");
            }
        });
    }

    #[test]
    fn a_list_of_secrets_leaves_out_keelwards_own_and_says_so_if_it_might_have_held_them() {
        let ours = "fieldSelector=metadata.namespace%21%3Dkeelward-system";
        let cases = [
            ("/api/v1/secrets", ours.to_owned(), true),
            ("/api/v1/secrets?watch=1", format!("watch=1&{ours}"), true),
            ("/api/v1/secrets?fieldSelector=type%3DOpaque", format!("{ours}%2Ctype%3DOpaque"), true),
            ("/api/v1/secrets?labelSelector=owner%3Dhelm", format!("labelSelector=owner%3Dhelm&{ours}"), true),
            ("/api/v1/namespaces/shop/secrets?limit=1", "limit=1".into(), false),
        ];
        check_each(cases, |(url, query, is_partial)| {
            let request = request(AS_GATEWAY, &format!("GET {url}"), &[]);
            let passage = judge(&request).unwrap();
            assert_eq!((passage.query.unwrap().into_owned(), passage.is_partial), (query, is_partial));
        });
    }

    #[test]
    fn only_the_projector_revokes_old_tokens_and_rbac_with_an_odd_name() {
        let lines = [
            "DELETE OWN/secrets/keelward-gateway-abcde",
            "DELETE /apis/rbac.authorization.k8s.io/v1/clusterroles/back%5Cslash",
        ];
        check_each(lines, |line| {
            assert!(judge(&request(AS_PROJECTOR, line, &[])).is_ok());
            assert!(judge(&request(AS_GATEWAY, line, &[])).is_err());
        });
        let anchors = request(AS_PROJECTOR, "GET OWN/secrets?fieldSelector=type%3Dkeelward.dev/token-anchor", &[]);
        assert_eq!(judge(&anchors).unwrap().query.as_deref(), anchors.uri.query());
    }
}
