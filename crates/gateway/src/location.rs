//! Redirects. The cluster gives its own address, and the client must come back through the gateway.

use http::{HeaderMap, HeaderValue, Uri, header};
use keelward_authority::Cluster;

/// Rewrites an answer's `Location`, if it leads to somewhere in the cluster.
pub(crate) fn keep_behind_gateway(headers: &mut HeaderMap, cluster: &Cluster) {
    if let Some(location) = headers.get_mut(header::LOCATION)
        && let Some(ours) = through_gateway(location, &cluster.server, &cluster.name)
    {
        *location = ours;
    }
}

/// Where a client of the gateway finds a `Location` in the cluster. `None` if it is relative, or leads elsewhere.
fn through_gateway(location: &HeaderValue, server: &str, cluster: &str) -> Option<HeaderValue> {
    let location = location.to_str().ok()?;
    // The API server may itself be behind a path.
    let server_url: Uri = server.parse().ok()?;
    let server_path = server_url.path().trim_end_matches('/');
    let path = location.strip_prefix(server).or(location.strip_prefix(server_path)).unwrap_or(location);
    if !path.starts_with('/') || path.starts_with("//") {
        return None;
    }
    HeaderValue::try_from(format!("/k8s/{cluster}{path}")).ok()
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_redirect_within_the_cluster_stays_behind_the_gateway() {
        let cases = [
            ("https://api:6443", "/openapi/v3?hash=a", Some("/k8s/prod/openapi/v3?hash=a")),
            ("https://api:6443", "https://api:6443/api/v1/", Some("/k8s/prod/api/v1/")),
            ("https://front/clusters/a", "/clusters/a/api/v1/", Some("/k8s/prod/api/v1/")),
            ("https://front/clusters/a", "/api/v1/", Some("/k8s/prod/api/v1/")),
            ("https://api", "https://api.elsewhere.example/", None),
            ("https://api", "//elsewhere.example/", None),
            ("https://api", "next/", None),
        ];
        check_each(cases, |(server, location, expected)| {
            let ours = through_gateway(&HeaderValue::from_static(location), server, "prod");
            assert_eq!(ours, expected.map(HeaderValue::from_static));
        });
    }
}
