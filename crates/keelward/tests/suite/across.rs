//! Lists and watches across all namespaces, for a person who may see only some.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use keelward_lab::world::{Dice, NAMES, NAMESPACES, PRINCIPALS, namespace_labels};

use crate::kit::*;

const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

fn object(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": namespace, "name": name, "labels": {"is": name}}})
}

fn id_of(object: &Value) -> String {
    format!("{}/{}", object["metadata"]["namespace"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

/// Every object of every page, as `namespace/name`. It is `None` if the list is refused.
fn list(user: &User, query: &str, limit: usize) -> Option<Vec<String>> {
    let (mut ids, mut token) = (Vec::new(), String::new());
    loop {
        let reply = user.http(&format!("GET /k8s/prod/api/v1/{query}&limit={limit}&continue={token}"));
        if reply.status == 403 {
            return None;
        }
        let page = reply.json();
        let items = page["items"].as_array().unwrap_or_else(|| panic!("{reply:?}"));
        assert!(limit == 0 || items.len() <= limit);
        ids.extend(items.iter().map(id_of));
        token = page["metadata"]["continue"].as_str().unwrap_or_default().into();
        if token.is_empty() {
            return Some(ids.into_iter().sorted().collect());
        }
    }
}

/// A cluster with ConfigMaps and Secrets named `db` and `web` in the namespaces `a`, `b` and `c`. Ana edits in the
/// first two, and Ben reads everywhere but in `b`, and never a ConfigMap named `db` in `c`.
fn three_namespaces() -> (Stack, User, User) {
    let stack = Stack::own(Size::ControlPlane);
    create(&stack.cluster, ["a", "b", "c"].map(|name| namespace(name, json!({}))));
    let objects = iproduct!(["ConfigMap", "Secret"], ["a", "b", "c"], ["db", "web"]);
    create(&stack.cluster, objects.map(|(kind, namespace, name)| object(kind, namespace, name)));
    stack.admin.apply(
        "ResourceGroup mine {boundary: acme, namespaces: [a, b, new]}
        ResourceGroup closed {boundary: acme, namespaces: [b, closed-*]}
        ServicePrincipal ci {}
        Scope db {targets: [{kubernetes: {namespace: c, name: d*}}]}
        Role maps {rules: [{name: r, actions: [k8s/configmaps/read]}]}
        RoleBinding ana {role: keelward-builtin/editor, scope: /acme/mine, subjects: {people: [ana@x.example], services: [ci]}}
        RoleBinding ben {role: keelward-builtin/platform-reader, subjects: {people: [ben@x.example]}}
        RoleBinding not-b {deny: true, role: keelward-builtin/reader, scope: /acme/closed, subjects: {people: [ben@x.example]}}
        RoleBinding not-db {deny: true, role: maps, subjects: {people: [ben@x.example]}, constraint: {resource: {scopeRef: db}}}",
    );
    let [ana, ben] = ["ana", "ben"].map(|name| stack.server.user(&format!("{name}@x.example")).in_namespace("a"));
    (stack, ana, ben)
}

#[test]
fn a_person_lists_just_what_they_may_see_and_is_told_that_it_is_a_part() {
    let (stack, ana, ben) = three_namespaces();
    let (of_ana, of_ben) = (["a/db", "a/web", "b/db", "b/web"], ["a/db", "a/web", "c/web"]);
    check_each(0..5, |limit| {
        assert_eq!(list(&ana, "configmaps?", limit).unwrap(), of_ana);
        assert_eq!(list(&ben, "configmaps?labelSelector=is", limit).unwrap(), of_ben);
    });
    assert_eq!(list(&ana, "configmaps?labelSelector=is=db", 0).unwrap(), ["a/db", "b/db"]);
    assert_eq!(list(&ben, "configmaps?fieldSelector=metadata.name=db", 0).unwrap(), ["a/db"]);
    assert!(list(&ben, "configmaps?fieldSelector=metadata.namespace=b", 0).unwrap().is_empty());

    let rows = |user: &User, line: &str| {
        let table =
            user.kubectl(&format!("get {line} -A -l is --no-headers --chunk-size 1")).says("a part of the cluster");
        table.lines().map(|row| row.split_whitespace().take(2).join("/")).sorted().collect_vec()
    };
    assert_eq!(rows(&ana, "configmaps"), of_ana);
    assert_eq!(rows(&ben, "configmaps"), of_ben);
    assert_eq!(rows(&ben, "secrets"), ["a/db", "a/web", "c/db", "c/web"]);
    ben.kubectl("-n c get configmaps").refused("-A lists those");
    ben.kubectl("get secrets -A -o json").refused("k8s/secrets/reveal");
    let bare =
        ben.request("GET /k8s/prod/api/v1/configmaps?labelSelector=is&includeObject=None").header("accept", TABLE);
    assert_eq!(Reply::to(bare).json()["rows"].as_array().unwrap().len(), of_ben.len());

    for (release, place) in [("one", "a"), ("two", "b")] {
        ana.client("helm", &format!("install {release} {} -n {place}", chart(ana.home.path(), &[]))).ok();
    }
    stack.admin.client("helm", &format!("install three {} -n c", chart(ana.home.path(), &[]))).ok();
    assert_eq!(ana.client("helm", "list -A -q").ok(), "one\ntwo");
    ana.kubectl("auth can-i list pods -A").says("only a part");
    assert!(!ana.k9s("configmaps all", &["one", "two"]).contains("three"));

    // The cluster checked each part, by the binding that allowed it.
    let records = stack.admin.audit("--principal ana@x.example --action k8s/configmaps/read --outcome allowed");
    assert_eq!(BTreeSet::from_iter(column(&records, "/namespace")), ["a".into(), "b".into()].into());
}

#[test]
fn nothing_that_would_take_a_part_for_the_whole_gets_one() {
    let (stack, ana, _) = three_namespaces();
    let service = stack.server.user("service:ci");
    service.kubectl("-n a get pods").ok();
    service.kubectl("get pods -A").refused("It is allowed with -n in: a, b");
    service.kubectl("auth can-i list pods -A").refused("no binding gives");
    ana.kubectl("get pods -A").ok();
    ana.kubectl("get pods -A --field-selector spec.nodeName=one").refused("in all namespaces");
    assert_eq!(ana.http("DELETE /k8s/prod/api/v1/configmaps").status, 403);
    stack.server.user("nobody@x.example").kubectl("get --raw /api/v1/pods").refused("no binding gives");
}

#[test]
fn the_pages_of_a_list_are_of_one_moment_and_one_set_of_namespaces() {
    let (stack, ana, _) = three_namespaces();
    let page = |token: &Value| {
        ana.http(&format!("GET /k8s/prod/api/v1/configmaps?limit=2&continue={}", token.as_str().unwrap_or("")))
    };
    let token = page(&Value::Null).json()["metadata"]["continue"].take();
    stack.kubectl("-n b delete configmap db").ok();
    assert_eq!(page(&token).json()["items"].as_array().unwrap().iter().map(id_of).collect_vec(), ["b/db", "b/web"]);

    stack.kubectl("create namespace new").ok();
    eventually("the token to expire", || page(&token).status == 410);
    assert_eq!(page(&"nonsense".into()).status, 410);
}

#[test]
fn a_merged_watch_misses_no_event_and_expires_where_it_could() {
    let (stack, ana, ben) = three_namespaces();
    let version_of = |user: &User| {
        let list = user.http("GET /k8s/prod/api/v1/configmaps").json();
        list["metadata"]["resourceVersion"].as_str().unwrap().to_owned()
    };
    let watch = |user: &User, version: &str| {
        user.kubectl(&format!("get --raw '/api/v1/configmaps?watch=1&resourceVersion={version}'")).spawn()
    };
    let burst = |stem: &str| {
        let objects =
            iproduct!(0..15, ["a", "b", "c"]).map(|(n, place)| object("ConfigMap", place, &format!("{stem}-{n}")));
        create(&stack.cluster, objects);
    };
    let events = |watch: &Running| -> Vec<Value> {
        watch.output().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    };

    // Some events come between the list and the watch, and some after it has begun.
    let versions = [version_of(&ana), version_of(&ben)];
    burst("early");
    let mut watches = [watch(&ana, &versions[0]), watch(&ben, &versions[1])];
    let mut table = ben.kubectl("get configmaps -A --watch-only").spawn();
    eventually("the watches", || stack.admin.ask("{ streams { principal } }").as_array().unwrap().len() == 3);
    burst("denied-in-c");
    burst("late");
    let expected = |places: [&str; 2]| {
        let ids = iproduct!(places, ["early", "denied-in-c", "late"], 0..15)
            .map(|(place, stem, n)| format!("{place}/{stem}-{n}"));
        ids.filter(|id| !id.starts_with("c/d")).sorted().collect_vec()
    };
    for (watch, expected) in watches.iter().zip([expected(["a", "b"]), expected(["a", "c"])]) {
        eventually("every event", || events(watch).len() >= expected.len());
        assert_eq!(events(watch).iter().map(|event| id_of(&event["object"])).sorted().collect_vec(), expected);
    }
    eventually("the table's rows", || table.output().matches("late-14").count() == 2);
    assert_eq!(table.output().matches("denied-in-c").count(), 15);

    // An earlier event of another namespace might not have come, so the version of an event is none to resume from.
    let last_event = events(&watches[0]).pop().unwrap();
    watch(&ana, last_event["object"]["metadata"]["resourceVersion"].as_str().unwrap()).prints("\"code\":410");

    create(&stack.cluster, [namespace("new", json!({})), object("ConfigMap", "new", "fresh")]);
    for watch in &mut watches {
        watch.prints("\"code\":410");
        watch.ends();
    }
    table.ends();
    watch(&ana, &versions[0]).prints("\"code\":410");

    // A namespace that is denied from its first moment shows nothing, and a lock ends the watch.
    let mut open = watch(&ben, &version_of(&ben));
    create(
        &stack.cluster,
        [
            namespace("closed-1", json!({})),
            object("ConfigMap", "closed-1", "hidden"),
            object("ConfigMap", "a", "shown"),
        ],
    );
    open.prints("shown");
    assert!(!open.output().contains("hidden"));
    stack.admin.run("lock ben@x.example").ok();
    open.ends();
}

#[test]
fn a_watch_that_begins_with_every_object_marks_their_end_once() {
    let stack = Stack::new(Server::start(""), Cluster::start(Size::ControlPlane, &["--watch-cache=false"]));
    stack.add_resource_group("first");
    create(
        &stack.cluster,
        [namespace("first-2", json!({})), object("ConfigMap", "first", "x"), object("ConfigMap", "first-2", "y")],
    );
    let reader = stack.user_with_role("reader", "first");
    let query =
        "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=2";
    let reply = reader.http(&format!("GET /k8s/prod/api/v1/configmaps?{query}"));
    let events: Value = reply.text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(column(&events, "/type"), ["ADDED", "ADDED", "BOOKMARK"], "{reply:?}");
    assert_eq!(events[2]["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"], "true");
}

#[test]
fn under_generated_policies_a_list_is_the_union_of_the_allowed_single_lists() {
    let stack = Stack::own(Size::ControlPlane);
    create(&stack.cluster, NAMESPACES.map(|(name, tier)| namespace(name, namespace_labels(tier))));
    let accounts = NAMESPACES.map(|(name, _)| object("ServiceAccount", name, "default"));
    let pods = iproduct!(NAMESPACES, NAMES).map(|((place, _), name)| {
        let mut pod = object("Pod", place, name);
        pod["spec"] = json!({"containers": [{"name": "main", "image": IMAGE}]});
        pod
    });
    create(&stack.cluster, accounts.into_iter().chain(pods));
    let people = Vec::from_iter(PRINCIPALS[..4].iter().map(|who| stack.server.user(who)));

    let mut partial = 0;
    for seed in 0..12 {
        let objects = Dice::new(seed).policy();
        // A deny that is in force cannot be made to lapse, so the last policy goes first.
        stack.admin.run("apply --set world --prune -f -").stdin(short("Boundary acme {}")).ok();
        stack
            .admin
            .run("apply --set world -f -")
            .stdin(json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
            .ok();
        stack.admin.apply(&format!("Boundary acme {{description: round {seed}}}"));

        for user in &people {
            let singles = iproduct!(NAMESPACES, NAMES).filter_map(|((place, _), name)| {
                list(user, &format!("namespaces/{place}/pods?fieldSelector=metadata.name={name}"), 0)
            });
            let union = singles.flatten().sorted().collect_vec();
            assert_eq!(list(user, "pods?", seed as usize % 4).unwrap_or_default(), union, "seed {seed}");
            partial += usize::from(!union.is_empty() && union.len() < NAMESPACES.len() * NAMES.len());
        }
    }
    assert!(partial > 10, "only {partial} lists were parts");
}

#[test]
fn stern_follows_the_logs_of_all_of_a_persons_namespaces_and_no_others() {
    needs_pods!();
    // The lab's etcd is too old for the watch cache to serve a watch that names no version.
    let stack = Stack::new(Server::start(""), Cluster::start(Size::Node, &["--watch-cache=false"]));
    stack.add_resource_group("tail");
    create(&stack.cluster, ["tail-2", "untailed"].map(|name| namespace(name, json!({}))));
    stack.pod("tail");
    stack.pod("untailed");
    let mut stern = stack.user_with_role("reader", "tail").client("stern", "-A web --color never").spawn();
    stern.prints("tail web web hello");
    stack.pod("tail-2");
    stern.prints("tail-2 web web hello");
    assert!(!stern.output().contains("untailed"));
}
