//! What one caller's load may cost everyone else. How long things take is for the benchmarks.

use crate::kit::*;

fn retry_after(reply: &Reply) -> u64 {
    reply.headers["retry-after"].to_str().unwrap().parse().unwrap()
}

fn counted(records: &Value) -> u64 {
    records.as_array().unwrap().iter().map(|record| record["count"].as_u64().unwrap()).sum()
}

fn post(user: &User, query: &str) -> Reply {
    Reply::to(user.request("POST /graphql").json(&json!({"query": query})))
}

#[test]
fn a_loop_of_refusals_is_slowed_and_counted_and_costs_nobody_else() {
    let server = Server::start("--refusals-per-minute 10");
    let (admin, ana, ben) = (server.admin(), server.user("ana@x.example"), server.user("ben@x.example"));
    let replies: Vec<Reply> = (0..60).map(|_| ana.http("GET /k8s/prod/api/v1/pods")).collect();
    assert!(replies[..10].iter().all(|reply| reply.status == 403));
    let limited = replies.iter().rfind(|reply| reply.status == 429).unwrap();
    assert!((1..=7).contains(&retry_after(limited)));
    assert!(limited.text.contains("ana@x.example has sent more than 10 refused requests a minute"), "{}", limited.text);

    // Varying the request does not get round the limit.
    for number in 0..60 {
        ana.http(&format!("GET /k8s/c{number}/api/v1/pods"));
    }
    let through_api = (0..3).map(|_| post(&ana, "{ audit { id } }")).find(|reply| reply.status == 429).unwrap();
    assert_eq!(through_api.json()["errors"][0]["extensions"]["code"], "RATE_LIMITED");
    assert!(retry_after(&through_api) >= 1);
    ana.run("whoami").ok();
    assert_eq!(ben.http("GET /k8s/prod/api/v1/pods").status, 403);

    let records = admin.audit("--principal ana@x.example --outcome refused");
    assert!(records.as_array().unwrap().len() < 40, "{records:#}");
    assert!((121..=123).contains(&counted(&records)), "{records:#}");
    admin.run("audit list --principal ana@x.example --action limit/exceeded").says(" times)");
    admin.run("audit verify").says("is whole");
}

#[test]
fn a_principal_past_the_limit_on_requests_can_still_lock() {
    let server = Server::start("--requests-per-second 2");
    let (admin, ana) = (server.admin(), server.user("ana@x.example"));
    let limited = (0..200).map(|_| post(&admin, "{ locks { principal } }")).find(|reply| reply.status == 429).unwrap();
    assert_eq!(retry_after(&limited), 1);
    ana.run("whoami").ok();
    admin.run("lock ana@x.example").ok();
    // More than the limit has room for, however long the commands above took.
    let apply = format!(
        r#"mutation {{ apply(sources: [{{name: "f", text: {}}}]) {{ revision }} }}"#,
        json!(short("Team t {}"))
    );
    for _ in 0..30 {
        admin.ask(&apply);
    }
    admin.apply("Team waited-for {}");
    assert!(ana.error_of("{ me { principal } }").contains("is locked"));
    eventually("there is room again", || {
        admin.run("audit list --name ana@x.example").finish().stdout.contains("lock/write")
    });
    admin.run("audit list --name ''").fails("a value is required");
}

#[test]
fn a_body_of_many_small_values_is_refused_before_it_is_built() {
    let server = Server::start("");
    let nobody = server.user("nobody@x.example");
    let check = "query($q: [JSON!]!) { check(questions: $q) { error } }";
    let before = server.memory_kb("VmHWM");
    let flood = format!(r#"{{"query": "{check}", "variables": {{"q": [{}{{}}]}}}}"#, r#"{"a":1},"#.repeat(1_900_000));
    let reply = Reply::to(nobody.request("POST /graphql").header("content-type", "application/json").body(flood));
    assert!(reply.status == 400 && reply.text.contains("limit of 100000 JSON values"), "{}", reply.text);
    assert!(server.memory_kb("VmHWM") - before < 100_000);

    let question = json!({"principal": "nobody@x.example", "action": "platform/audit/read"});
    let answers = nobody.graphql(check, json!({"q": vec![question; 5000]}));
    assert_eq!(answers["data"]["check"], json!(vec![json!({"error": null}); 5000]));

    let uses = |times: usize| {
        let fields: String = (0..times).map(|n| format!("f{n}: __type(name: $text) {{ name }} ")).collect();
        nobody.graphql(&format!("query($text: String!) {{ {fields} }}"), json!({"text": "x".repeat(1 << 20)}))
    };
    assert!(uses(3)["errors"].is_null());
    assert!(uses(50)["errors"][0]["message"].as_str().unwrap().contains("used more than once"));
}

#[test]
fn only_a_change_that_concerns_a_cluster_projects_it_again() {
    let stack = Stack::own(Size::ControlPlane);
    let (server, admin) = (&stack.server, &stack.admin);
    admin.apply(
        "Boundary acme {}
        ResourceGroup elsewhere {boundary: acme, clusters: [other], namespaces: [web]}
        AccessPolicy oncall {role: keelward-builtin/reader, eligible: {people: [ana@x.example]}, approvers: {people: [bo@x.example]}, maxDuration: 1h}",
    );
    let (ana, bo) = (server.user("ana@x.example"), server.user("bo@x.example"));
    admin.apply("Team settled {}");
    let before = server.metric("projections_total");

    let request = ana.run("request create oncall --reason outage").json();
    // Each of these waits until the cluster is known to enforce it.
    let locked = admin.run("lock stranger@x.example").says("locked");
    assert!(!locked.contains("has not confirmed"), "{locked}");
    admin.apply(
        "RoleBinding far {role: keelward-builtin/reader, scope: /acme/elsewhere, subjects: {people: [ben@x.example]}}",
    );
    assert_eq!(server.metric("projections_total"), before);

    bo.run(&format!("request approve {}", request["id"].as_str().unwrap())).ok();
    eventually("the grant is written", || cluster_allows(&stack.cluster, "ana@x.example", "list pods"));
    assert_eq!(server.metric("projections_total"), before + 1.0);
}
