//! `kubectl auth can-i` agrees with the request that it asks about.

use crate::kit::*;

fn rules_of(user: &User, namespace: &str) -> Reply {
    let review = user.request("POST /k8s/prod/apis/authorization.k8s.io/v1/selfsubjectrulesreviews");
    Reply::to(review.json(&json!({"spec": {"namespace": namespace}})))
}

/// The names for which a review lists a verb on a resource, with `*` for all.
fn listed(status: &Value, verb: &str, resource: &str) -> Vec<String> {
    let has = |rule: &Value, field: &str, word: &str| column(&rule[field], "").contains(&word.to_owned());
    let rules = status["resourceRules"].as_array().unwrap().iter();
    let rules = rules.filter(|rule| has(rule, "verbs", verb) && has(rule, "resources", resource));
    rules.flat_map(|rule| rule.get("resourceNames").map_or(vec!["*".into()], |names| column(names, ""))).collect()
}

/// In `<place>`: `named` has the ConfigMap `web`, `prefixed` has `web-*`, and `barred` has all but `web`.
fn people_limited_by_name(stack: &Stack, place: &str) -> [User; 3] {
    stack.add_resource_group(place);
    let binding = |name: &str, who: &str, more: &str| {
        format!(
            "RoleBinding {place}-{name} {{role: {place}, scope: /acme/{place}, subjects: {{people: [{who}@{place}.example]}}, {more}}}\n"
        )
    };
    let within = |scope: &str| format!("constraint: {{resource: {{scopeRef: {place}-{scope}}}}}");
    stack.admin.apply(
        &[
            format!("Role {place} {{rules: [{{name: r, actions: [k8s/configmaps/*]}}]}}\n"),
            format!("Scope {place}-web {{targets: [{{kubernetes: {{name: web}}}}]}}\n"),
            format!("Scope {place}-webs {{targets: [{{kubernetes: {{name: \"web-*\"}}}}]}}\n"),
            binding("named", "named", &within("web")),
            binding("prefixed", "prefixed", &within("webs")),
            binding("all", "barred", ""),
            binding("barred", "barred", &format!("deny: true, {}", within("web"))),
        ]
        .concat(),
    );
    ["named", "prefixed", "barred"].map(|who| stack.server.user(&format!("{who}@{place}.example")).in_namespace(place))
}

#[test]
fn each_answer_is_what_the_real_request_gets() {
    let stack = Stack::shared();
    let [named, prefixed, barred] = people_limited_by_name(&stack, "asks");
    let (owner, reader) = (stack.user_with_role("owner", "asks"), stack.user_with_role("reader", "asks"));
    stack.admin.apply(
        "RoleBinding asks-nodes {role: keelward-builtin/cluster-viewer, subjects: {people: [viewer@asks.example]}}",
    );
    let viewer = stack.server.user("viewer@asks.example").in_namespace("asks");
    let maps = "/api/v1/namespaces/asks/configmaps";
    let cases = [
        ("list configmaps", format!("GET {maps}")),
        ("list configmaps -A", "GET /api/v1/configmaps".into()),
        ("list configmaps -n asks-unborn", "GET /api/v1/namespaces/asks-unborn/configmaps".into()),
        ("get configmaps/web", format!("GET {maps}/web")),
        ("get configmaps/web-1", format!("GET {maps}/web-1")),
        ("create configmaps/web", format!("POST {maps}")),
        ("create configmaps/db", format!("POST {maps}")),
        ("update configmaps/web", format!("PUT {maps}/web")),
        ("deletecollection configmaps/web", format!("DELETE {maps}?dryRun=All")),
        ("get secrets/db", "GET /api/v1/namespaces/asks/secrets/db".into()),
        ("get pods/web --subresource log", "GET /api/v1/namespaces/asks/pods/web/log".into()),
        ("list nodes", "GET /api/v1/nodes".into()),
        ("list namespaces", "GET /api/v1/namespaces".into()),
        ("get namespaces/asks", "GET /api/v1/namespaces/asks".into()),
        ("get namespaces/default", "GET /api/v1/namespaces/default".into()),
        ("delete namespaces/asks", "DELETE /api/v1/namespaces/asks?dryRun=All".into()),
        ("create rolebindings", "POST /apis/rbac.authorization.k8s.io/v1/namespaces/asks/rolebindings".into()),
        ("get /healthz", "GET /healthz".into()),
        ("get /metrics", "GET /metrics".into()),
        ("get /api/v1/namespaces/asks/configmaps", format!("GET {maps}")),
    ];
    check_each(cases, |(question, request)| {
        let mut answers = Vec::new();
        for user in [&named, &prefixed, &barred, &owner, &reader, &viewer, &stack.admin.clone().in_namespace("asks")] {
            let says_yes = user.kubectl(&format!("auth can-i {question}")).succeeds();
            let real = user.http(&request.replacen(' ', " /k8s/prod", 1));
            assert_eq!(says_yes, real.status != 403, "{question}, for person {}: {real:?}", answers.len());
            answers.push(says_yes);
        }
        assert!(answers.contains(&true), "{question}");
    });
}

#[test]
fn a_question_about_every_namespace_verb_or_resource_is_answered_with_its_reason() {
    let stack = Stack::shared();
    stack.add_resource_group("stars");
    let owner = stack.user_with_role("owner", "stars");
    let reader = stack.user_with_role("reader", "stars");
    reader.kubectl("auth can-i list pods -A").says("only a part");
    reader.kubectl("auth can-i list secrets -A").refused("k8s/secrets/reveal");
    owner.kubectl("auth can-i * configmaps").ok();
    reader.kubectl("auth can-i * configmaps").refused("k8s/configmaps/write");
    owner.kubectl("auth can-i * *").refused("k8s/cluster/administer");
    stack.admin.kubectl("auth can-i * *").ok();
}

#[test]
fn the_list_is_whole_or_says_what_it_leaves_out() {
    let stack = Stack::shared();
    let [named, prefixed, barred] = people_limited_by_name(&stack, "lists");
    let status = |user: &User| rules_of(user, "lists").json()["status"].take();

    let whole = status(&named);
    assert_eq!((listed(&whole, "patch", "configmaps"), &whole["incomplete"]), (vec!["web".into()], &json!(false)));
    assert_eq!((listed(&whole, "create", "configmaps").len(), listed(&whole, "get", "pods").len()), (0, 0));
    assert_eq!([listed(&whole, "list", "namespaces"), listed(&whole, "get", "namespaces")], [["*"], ["lists"]]);
    assert_eq!(listed(&whole, "create", "selfsubjectreviews"), ["*"]);
    check_each([("prefixed", &prefixed), ("barred", &barred)], |(_, user)| {
        assert!(listed(&status(user), "patch", "configmaps").is_empty());
        user.kubectl("auth can-i --list").says("the list may be incomplete: you may do more to objects of some names");
    });

    let reader = status(&stack.user_with_role("reader", "lists"));
    assert_eq!((listed(&reader, "list", "services").len(), listed(&reader, "list", "secrets").len()), (1, 0));
    assert!(reader["evaluationError"].as_str().unwrap().contains("list and describe Secrets"), "{reader}");
    assert_eq!(status(&stack.admin)["incomplete"], false);

    let unborn = rules_of(&named, "lists-unborn").json()["status"].take();
    assert_eq!((listed(&unborn, "patch", "configmaps").len(), &unborn["incomplete"]), (0, &json!(true)));
    assert_eq!(rules_of(&named, "").status, 400);
}

#[test]
fn a_deny_inside_one_namespace_is_no_right_to_delete_them_all() {
    let stack = Stack::shared();
    stack.add_resource_group("kept");
    stack.admin.apply(
        "RoleBinding kept-wide {role: keelward-builtin/platform-contributor, subjects: {people: [gus@kept.example, hal@kept.example]}}
        RoleBinding kept-not {deny: true, role: keelward-builtin/admin, scope: /acme/kept, subjects: {people: [gus@kept.example]}}",
    );
    let [gus, hal] = ["gus", "hal"].map(|name| stack.server.user(&format!("{name}@kept.example")));
    gus.kubectl("delete namespace kept --dry-run=server").refused("kept-not");
    gus.kubectl("auth can-i delete namespaces").refused("kept-not");
    hal.kubectl("auth can-i delete namespaces").ok();
    let [of_gus, of_hal] = [&gus, &hal].map(|user| rules_of(user, "kept").json()["status"].take());
    assert_eq!((listed(&of_gus, "delete", "namespaces").len(), &of_gus["incomplete"]), (0, &json!(true)));
    assert_eq!(listed(&of_hal, "delete", "namespaces"), ["*"]);
}
