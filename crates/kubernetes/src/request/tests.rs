use std::cell::Cell;

use http::Method;
use keelward_lab::check_each;
use percent_encoding::percent_decode_str;
use proptest::{
    collection, prop_assert,
    sample::select,
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{
    api_request::ApiRequest,
    parser::parse,
    target::{Attributes, Target},
};

/// Parses a line such as `GET /api/v1/pods`, and says in a few words what it asks for.
fn describe(line: &str) -> String {
    let (method, url) = line.split_once(' ').unwrap();
    let (path, query) = match url.split_once('?') {
        Some((path, query)) => (path, Some(query)),
        None => (url, None),
    };
    match parse(&method.parse().unwrap(), path, query) {
        Ok(Target::Resource(attributes)) => {
            let Attributes { verb, group, resource, .. } = &attributes;
            let namespace = attributes.namespace.as_deref().unwrap_or("-");
            let name = attributes.object_name().unwrap_or("-");
            format!("{verb} {group}:{resource} in {namespace} named {name}")
        }
        Ok(other) => format!("{other:?}"),
        Err(_) => "refused".into(),
    }
}

#[test]
fn requests_are_read_as_the_api_server_reads_them() {
    let cases = [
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
        ("GET /api/v1/secrets?fieldSelector=metadata.name%3Ddb,metadata.name%3Ddb", "list :secrets in - named db"),
        ("GET /api/v1/secrets?fieldSelector=metadata.name%3Ddb,metadata.name%3Dweb", "refused"),
    ];
    check_each(cases, |(request, expected)| assert_eq!(describe(request), expected));
}

#[test]
fn a_create_has_a_name_only_if_its_author_gives_one() {
    let path = "/api/v1/namespaces/a/configmaps";

    let parsed = ApiRequest::parse(Method::POST, path, None).unwrap();
    assert_eq!(parsed.attributes().unwrap().name, None);

    let authored = ApiRequest::create(path, "web").unwrap();
    assert_eq!(authored.attributes().unwrap().name.as_deref(), Some("web"));
    assert_eq!(authored.path(), path);
    assert!(ApiRequest::create(&format!("{path}/other/exec"), "web").is_err());
}

/// A path in the core group, made of pieces that mean something to the parser or to a proxy on the way.
fn generated_path() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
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
    // Many are short, since a long one is hardly ever accepted.
    const LENGTHS: &[usize] = &[1, 3, 5, 7, 9];

    select(LENGTHS)
        .prop_flat_map(|length: usize| collection::vec(select(PIECES), length))
        .prop_map(|pieces: Vec<&str>| format!("/api/v1/{}", pieces.concat()))
}

/// The parts of the plainest path that has these attributes.
fn judged_parts(attributes: &Attributes) -> Vec<&str> {
    let mut parts = vec!["", "api", "v1"];
    if let Some(namespace) = attributes.namespace.as_deref() {
        parts.extend(["namespaces", namespace]);
    }
    let mut resource_and_subresource = attributes.resource.split('/');
    parts.extend(resource_and_subresource.next());
    parts.extend(attributes.name.as_deref());
    parts.extend(resource_and_subresource.next());
    parts
}

/// However a path is spelled, decoding it once must give the parts that were judged.
#[test]
fn generated_paths_are_judged_by_what_they_decode_to() {
    let config = Config { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let accepted = Cell::new(0);

    let result = TestRunner::new(config).run(&generated_path(), |path| {
        let Ok(Target::Resource(attributes)) = parse(&Method::DELETE, &path, None) else { return Ok(()) };
        accepted.set(accepted.get() + 1);

        let decoded = percent_decode_str(&path).decode_utf8().unwrap();
        let decoded_parts: Vec<&str> = decoded.split('/').collect();
        prop_assert!(!decoded.contains("//"));
        prop_assert!(!decoded_parts.contains(&".") && !decoded_parts.contains(&".."));
        // A Namespace counts as being inside itself, which its path does not spell out.
        if !attributes.is_namespace() {
            prop_assert!(decoded_parts.starts_with(&judged_parts(&attributes)), "judged as {:?}", attributes);
        }
        Ok(())
    });
    result.unwrap();

    // A parser that refused everything would pass the checks above.
    assert!(accepted.get() > 500, "only {} paths were accepted", accepted.get());
}
