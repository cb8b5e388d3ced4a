//! Building the URL of an object from names that a caller gave.

use keelward_policy::Invalid;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A kind of Kubernetes object, as its URLs name it.
#[derive(Debug, Clone)]
pub struct Collection {
    /// The group and version, as in an object's `apiVersion`: `apps/v1`, or just `v1` in the core group.
    pub api_version: String,
    /// The resource's plural name, with a subresource if one is meant: `pods` or `pods/log`.
    pub plural: String,
    /// Whether its objects are inside namespaces.
    pub namespaced: bool,
}

impl Collection {
    /// A collection that is taken to be namespaced, unless it is `nodes` or `namespaces`. For any other kind that may
    /// be cluster-scoped, ask the cluster's discovery and set the fields.
    pub fn new(api_version: &str, plural: &str) -> Self {
        let namespaced = !matches!(plural, "nodes" | "namespaces");
        Self { api_version: api_version.into(), plural: plural.into(), namespaced }
    }

    /// The API group, such as `apps`. The core group is the empty string.
    pub fn group(&self) -> &str {
        match self.api_version.split_once('/') {
            Some((group, _version)) => group,
            None => "",
        }
    }

    /// The path under which an API version is served, such as `/apis/apps/v1`.
    pub fn root(api_version: &str) -> Result<String, Invalid> {
        match api_version.split_once('/') {
            Some((group, version)) => Ok(format!("/apis/{}/{}", segment(group)?, segment(version)?)),
            None => Ok(format!("/api/{}", segment(api_version)?)),
        }
    }

    /// The path of the named object, or with no name that of the collection. The namespace is ignored if the kind is
    /// cluster-scoped.
    pub fn path(&self, namespace: Option<&str>, name: Option<&str>) -> Result<String, Invalid> {
        let (plural, subresource) = match self.plural.split_once('/') {
            Some((plural, subresource)) => (plural, Some(subresource)),
            None => (self.plural.as_str(), None),
        };
        let mut parts = vec![Self::root(&self.api_version)?];
        if self.namespaced
            && let Some(namespace) = namespace
        {
            parts.push("namespaces".into());
            parts.push(segment(namespace)?);
        }
        parts.push(segment(plural)?);
        if let Some(name) = name {
            parts.push(segment(name)?);
        }
        if let Some(subresource) = subresource {
            parts.push(segment(subresource)?);
        }
        Ok(parts.join("/"))
    }
}

/// A caller's text as exactly one part of a path.
fn segment(text: &str) -> Result<String, Invalid> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Invalid::new(format!("{text:?} is not a Kubernetes name")));
    }
    Ok(utf8_percent_encode(text, NON_ALPHANUMERIC).to_string())
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_path_has_a_namespace_only_if_the_kind_does() {
        let scale = Collection::new("apps/v1", "deployments/scale").path(Some("a"), Some("web")).unwrap();
        assert_eq!(scale, "/apis/apps/v1/namespaces/a/deployments/web/scale");
        assert_eq!(Collection::new("v1", "nodes").path(Some("a"), None).unwrap(), "/api/v1/nodes");
    }

    #[test]
    fn a_name_is_one_part_of_the_path_or_is_refused() {
        let pods = Collection::new("v1", "pods");
        assert_eq!(pods.path(Some("a"), Some("web?x")).unwrap(), "/api/v1/namespaces/a/pods/web%3Fx");
        check_each(["", ".", "..", "web/exec", "web%2Fexec"], |text| {
            assert!(pods.path(Some("a"), Some(text)).is_err());
            assert!(pods.path(Some(text), Some("web")).is_err());
        });
    }
}
