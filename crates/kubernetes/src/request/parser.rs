//! From a method and a URL to what they ask for. Every request through the gateway is read here.

use http::Method;

use super::{
    escaping::decode_path,
    query::{is_watch, selected_name},
    target::{Ambiguity, Attributes, Target},
};

/// Finds what a request asks for. `path` and `query` are as the client sent them, and not yet decoded.
pub fn parse(method: &Method, path: &str, query: Option<&str>) -> Result<Target, Ambiguity> {
    let decoded = decode_path(path)?;
    let parts: Vec<&str> = decoded.iter().map(|part| &**part).collect();
    let only_reads = matches!(*method, Method::GET | Method::HEAD);
    let (group, rest) = match parts[..] {
        ["api", _version, ref rest @ ..] if !rest.is_empty() => ("", rest),
        ["apis", group, _version, ref rest @ ..] if !rest.is_empty() => (group, rest),
        ["api" | "apis" | "openapi", ..] | ["version" | "healthz" | "livez" | "readyz"] if only_reads => {
            return Ok(Target::Discovery);
        }
        _ => return Ok(Target::Unknown),
    };
    let (mut verb, rest) = split_verb(method, rest)?;
    let (namespace, rest) = split_namespace(rest);
    let (resource, mut name) = resource_and_name(rest)?;

    // A path with no name is that of a collection, which has verbs of its own.
    if name.is_none() && verb == "get" {
        let query = query.unwrap_or_default();
        verb = if is_watch(query)? { "watch" } else { "list" };
        name = selected_name(query)?;
    } else if name.is_none() && verb == "delete" {
        verb = "deletecollection";
    }

    let namespace = namespace.map(Into::into);
    Ok(Target::Resource(Attributes { verb: verb.into(), group: group.into(), resource, namespace, name }))
}

/// The verb as it would be for one object, and the rest of the path. An old form of path begins with its verb.
fn split_verb<'a>(method: &Method, parts: &'a [&'a str]) -> Result<(&'static str, &'a [&'a str]), Ambiguity> {
    match (method, parts) {
        (&Method::GET, ["watch", rest @ ..]) => Ok(("watch", rest)),
        (_, ["watch" | "proxy", ..]) => Err("that old form of path is not served"),
        (&Method::GET | &Method::HEAD, _) => Ok(("get", parts)),
        (&Method::POST, _) => Ok(("create", parts)),
        (&Method::PUT, _) => Ok(("update", parts)),
        (&Method::PATCH, _) => Ok(("patch", parts)),
        (&Method::DELETE, _) => Ok(("delete", parts)),
        _ => Err("that method is no Kubernetes verb"),
    }
}

/// The namespace, and the rest of the path from the resource on.
fn split_namespace<'a>(parts: &'a [&'a str]) -> (Option<&'a str>, &'a [&'a str]) {
    match parts {
        // These are about the Namespace object, so `namespaces` is the resource too.
        ["namespaces", name] | ["namespaces", name, "status" | "finalize", ..] => (Some(*name), parts),
        ["namespaces", name, inside @ ..] => (Some(*name), inside),
        _ => (None, parts),
    }
}

/// The resource with its subresource, and the object's name. RBAC ignores what follows, such as a proxy's own path.
fn resource_and_name(parts: &[&str]) -> Result<(String, Option<String>), Ambiguity> {
    match *parts {
        [] => Err("the path names no resource"),
        [resource] => Ok((resource.into(), None)),
        [resource, name] => Ok((resource.into(), Some(name.into()))),
        [resource, name, subresource, ..] => Ok((format!("{resource}/{subresource}"), Some(name.into()))),
    }
}
