//! What a request asks for, derived as kube-apiserver derives it. Where the two could differ, it is refused.

use std::borrow::Cow;

use http::Method;
use percent_encoding::percent_decode_str;

/// What RBAC looks at.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    pub verb: Cow<'static, str>,
    pub group: String,
    /// With its subresource: `pods/exec`.
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// What Kubernetes shows everyone who is signed in: API groups, OpenAPI, the version and overall health.
    Discovery,
    Resource(Attributes),
    /// Some other URL, such as `/metrics`.
    Unknown,
}

/// Why a request cannot be judged.
pub(crate) type Ambiguity = &'static str;

impl Attributes {
    pub fn subresource(&self) -> &str {
        self.resource.split_once('/').map_or("", |(_, subresource)| subresource)
    }

    pub fn is_read(&self) -> bool {
        matches!(&*self.verb, "get" | "list" | "watch")
    }

    /// Whether it reaches into a running container or node, whatever its verb.
    pub fn is_interactive(&self) -> bool {
        matches!(self.subresource(), "exec" | "attach" | "portforward" | "proxy")
    }

    /// Whether its answer can go on for as long as the client likes.
    pub fn may_stream(&self) -> bool {
        self.verb == "watch" || !matches!(self.subresource(), "" | "status" | "scale")
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.resource.split('/').next() == Some("namespaces")
    }

    /// The object's own name. A proxy's target is written `[scheme:]name[:port]`, and a deny by name must see
    /// through that.
    pub fn object_name(&self) -> Option<&str> {
        let name = self.name.as_deref()?;
        match name.splitn(3, ':').collect::<Vec<_>>()[..] {
            [name, _] | [_, name, _] if self.subresource() == "proxy" => Some(name),
            _ => Some(name),
        }
    }
}

pub(crate) fn parse(method: &Method, path: &str, query: Option<&str>) -> Result<Target, Ambiguity> {
    let decoded = segments(path)?;
    let parts: Vec<&str> = decoded.iter().map(|part| &**part).collect();
    let (group, rest) = match parts[..] {
        ["api", _version, ref rest @ ..] if !rest.is_empty() => ("", rest),
        ["apis", group, _version, ref rest @ ..] if !rest.is_empty() => (group, rest),
        ["api" | "apis" | "openapi", ..] | ["version" | "healthz" | "livez" | "readyz"]
            if matches!(*method, Method::GET | Method::HEAD) =>
        {
            return Ok(Target::Discovery);
        }
        _ => return Ok(Target::Unknown),
    };
    let (verb, rest) = match (method, rest) {
        (&Method::GET, ["watch", rest @ ..]) => ("watch", rest),
        (_, ["watch" | "proxy", ..]) => return Err("that old form of path is not served"),
        (&Method::GET | &Method::HEAD, _) => ("get", rest),
        (&Method::POST, _) => ("create", rest),
        (&Method::PUT, _) => ("update", rest),
        (&Method::PATCH, _) => ("patch", rest),
        (&Method::DELETE, _) => ("delete", rest),
        _ => return Err("that method is no Kubernetes verb"),
    };
    let (namespace, rest) = match rest {
        ["namespaces", name] | ["namespaces", name, "status" | "finalize", ..] => (Some(*name), rest),
        ["namespaces", name, inside @ ..] => (Some(*name), inside),
        _ => (None, rest),
    };
    let (resource, name) = match rest {
        [] => return Err("the path names no resource"),
        [resource] => (resource.to_string(), None),
        [resource, name] => (resource.to_string(), Some(name.to_string())),
        [resource, name, subresource, ..] => (format!("{resource}/{subresource}"), Some(name.to_string())),
    };
    let (verb, name) = match (verb, name) {
        ("get", None) => collection(query.unwrap_or_default())?,
        ("delete", None) => ("deletecollection", None),
        other => other,
    };
    Ok(Target::Resource(Attributes {
        verb: verb.into(),
        group: group.into(),
        resource,
        namespace: namespace.map(Into::into),
        name,
    }))
}

fn is_well_escaped(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|rest| rest.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)))
}

/// Something on the way might clean, or decode again, a path that has any of these.
fn segments(path: &str) -> Result<Vec<Cow<'_, str>>, Ambiguity> {
    let inner = path.strip_prefix('/').map(|path| path.strip_suffix('/').unwrap_or(path)).unwrap_or_default();
    let segments = inner.split('/').filter(|_| !inner.is_empty()).map(|raw| {
        let segment = percent_decode_str(raw)
            .decode_utf8()
            .ok()
            .filter(|_| is_well_escaped(raw))
            .ok_or("the path is badly escaped")?;
        if matches!(&*segment, "" | "." | "..") || segment.contains(|c: char| "/\\%".contains(c) || c.is_control()) {
            return Err("the path has an empty, dotted or doubly escaped part");
        }
        Ok(segment)
    });
    segments.collect()
}

/// The values of a query parameter.
pub(crate) fn values<'a>(query: &'a str, wanted: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
    form_urlencoded::parse(query.as_bytes()).filter(move |(key, _)| key == wanted).map(|(_, value)| value)
}

pub(crate) fn only_value<'a>(query: &'a str, key: &'a str) -> Result<Option<Cow<'a, str>>, Ambiguity> {
    // Go drops a pair with either of these, and we would not.
    if query.contains(';') || !is_well_escaped(query) {
        return Err("the query is badly escaped");
    }
    itertools::Itertools::at_most_one(values(query, key)).map_err(|_| "a query parameter is given twice")
}

/// Kubernetes reads every value but these two as true.
pub(crate) fn is_true(value: &str) -> bool {
    value != "0" && !value.eq_ignore_ascii_case("false")
}

/// A list or watch that selects one name counts as a request for that name.
fn collection(query: &str) -> Result<(&'static str, Option<String>), Ambiguity> {
    let verb = if only_value(query, "watch")?.is_some_and(|value| is_true(&value)) { "watch" } else { "list" };
    // With escapes in it, the selector is taken to span every name, which needs more rights and never fewer.
    let selector = only_value(query, "fieldSelector")?.filter(|selector| !selector.contains('\\')).unwrap_or_default();
    let names = selector
        .split(',')
        .filter_map(|term| term.strip_prefix("metadata.name="))
        .map(|name| name.strip_prefix('=').unwrap_or(name));
    let name = itertools::Itertools::at_most_one(itertools::Itertools::dedup(names))
        .map_err(|_| "the field selector has two names")?;
    Ok((verb, name.filter(|name| !matches!(*name, "" | "." | "..") && !name.contains(['/', '%', '='])).map(Into::into)))
}

#[cfg(test)]
mod tests {
    use keelward_lab::world::Dice;

    use super::*;

    fn read(line: &str) -> String {
        let (method, url) = line.split_once(' ').unwrap();
        let (path, query) = url.split_once('?').map_or((url, None), |(path, query)| (path, Some(query)));
        match parse(&method.parse().unwrap(), path, query) {
            Ok(Target::Resource(at)) => {
                format!(
                    "{} {}:{} in {} named {}",
                    at.verb,
                    at.group,
                    at.resource,
                    at.namespace.as_deref().unwrap_or("-"),
                    at.object_name().unwrap_or("-")
                )
            }
            Ok(other) => format!("{other:?}"),
            Err(_) => "refused".into(),
        }
    }

    #[test]
    fn requests_are_read_as_the_api_server_reads_them() {
        for (request, expected) in [
            ("GET /api/v1/pods", "list :pods in - named -"),
            ("HEAD /api/v1/namespaces/a/pods/", "list :pods in a named -"),
            ("GET /apis/apps/v1/namespaces/a/deployments/w%65b/scale", "get apps:deployments/scale in a named web"),
            ("GET /api/v1/namespaces/a/pods/web/exec?command=sh", "get :pods/exec in a named web"),
            ("GET /api/v1/namespaces/a/pods?watch", "watch :pods in a named -"),
            ("GET /api/v1/namespaces/a/pods?w%61tch=no", "watch :pods in a named -"),
            ("GET /api/v1/namespaces/a/pods?watch=FALSE", "list :pods in a named -"),
            ("GET /api/v1/namespaces/a/pods/web?watch=true", "get :pods in a named web"),
            ("GET /api/v1/watch/namespaces/a/secrets?fieldSelector=metadata.name%3Ddb", "watch :secrets in a named -"),
            (
                "GET /api/v1/namespaces/a/secrets?fieldSelector=type%3Dx,metadata.name%3D%3Ddb",
                "list :secrets in a named db",
            ),
            ("GET /api/v1/namespaces/a/secrets?fieldSelector=metadata.name!%3Ddb", "list :secrets in a named -"),
            (
                "GET /api/v1/namespaces/a/secrets?fieldSelector=type!%3Dx%5C,metadata.name%3Ddb",
                "list :secrets in a named -",
            ),
            (
                "DELETE /api/v1/namespaces/a/secrets?fieldSelector=metadata.name%3Ddb",
                "deletecollection :secrets in a named -",
            ),
            ("DELETE /api/v1/namespaces/a", "delete :namespaces in a named a"),
            ("PUT /api/v1/namespaces/a/finalize", "update :namespaces/finalize in a named a"),
            ("GET /api/v1/namespaces/a/services/https:web:443/proxy/x/y", "get :services/proxy in a named web"),
            ("GET /api/v1/namespaces/a/pods/web:80/proxy", "get :pods/proxy in a named web"),
            (
                "GET /apis/rbac.authorization.k8s.io/v1/clusterroles/system:a:b",
                "get rbac.authorization.k8s.io:clusterroles in - named system:a:b",
            ),
            ("GET /apis/apps/v1/", "Discovery"),
            ("GET /openapi/v3/api/v1?hash=x", "Discovery"),
            ("GET /readyz?verbose", "Discovery"),
            ("GET /readyz/etcd", "Unknown"),
            ("POST /api/v1", "Unknown"),
            ("GET /metrics", "Unknown"),
            ("GET /openapi/../api/v1/secrets", "refused"),
            ("GET /api/v1/namespaces/a/pods/web/proxy/%2e%2E/exec", "refused"),
            ("GET /api/v1/namespaces/a/pods/web%2Fexec", "refused"),
            ("GET /api/v1/namespaces/a/pods/web%252Fexec", "refused"),
            ("GET /api/v1/namespaces//secrets", "refused"),
            ("GET /api/v1/proxy/nodes/a", "refused"),
            ("POST /api/v1/watch/pods", "refused"),
            ("OPTIONS /api/v1/pods", "refused"),
            ("GET /api/v1/secrets?fieldSelector=&fieldSelector=metadata.name%3Ddb", "refused"),
            ("GET /api/v1/secrets?fieldSelector=metadata.name%3Ddb,a=;", "refused"),
            ("GET /api/v1/secrets?fieldSelector=metadata.name%3Ddb,a=%zz", "refused"),
        ] {
            assert_eq!(read(request), expected, "{request}");
        }
    }

    /// However a path is spelled, decoding it once must give the parts that were judged.
    #[test]
    fn fuzzed_paths_are_judged_by_what_they_decode_to() {
        let pieces = [
            "/",
            "/",
            "/",
            "namespaces",
            "pods",
            "a",
            "watch",
            "status",
            ".",
            "%2F",
            "%2e",
            "%61",
            "%",
            "%00",
            "é",
            "\\",
            ":",
        ];
        let (mut dice, mut judged) = (Dice::new(1), 0);
        for _ in 0..100_000 {
            let path: String =
                ["/api/v1/"].into_iter().chain((0..dice.pick(&[1, 3, 5, 7, 9])).map(|_| dice.pick(&pieces))).collect();
            let Ok(Target::Resource(at)) = parse(&Method::DELETE, &path, None) else { continue };
            let (resource, subresource) =
                at.resource.split_once('/').map_or((&*at.resource, None), |(a, b)| (a, Some(b)));
            let inside = at.namespace.iter().flat_map(|name| ["namespaces", name]).filter(|_| !at.is_namespace());
            let parts: Vec<_> = ["", "api", "v1"]
                .into_iter()
                .chain(inside)
                .chain([resource])
                .chain(at.name.as_deref())
                .chain(subresource)
                .collect();
            let decoded = percent_decode_str(&path).decode_utf8().unwrap();
            assert!(decoded.split('/').zip(&parts).all(|(a, b)| a == *b) || at.is_namespace(), "{path} as {at:?}");
            assert!(!decoded.contains("//") && decoded.split('/').all(|part| part != ".." && part != "."), "{path}");
            judged += 1;
        }
        assert!(judged > 5000);
    }
}
