//! People who come, move and leave: over SCIM, and when their provider is asked about them.

use crate::kit::*;

/// A provider's side of SCIM.
struct Scim(User);

impl Scim {
    fn of(server: &Server, provider: &str) -> Self {
        Self(server.with_token(&server.admin().run(&format!("token create --scim {provider}")).ok()))
    }

    fn send(&self, line: &str, body: Value) -> Reply {
        let request = self.0.request(&line.replacen(' ', " /scim/v2", 1));
        Reply::to(request.header("content-type", "application/scim+json").body(body.to_string()))
    }

    #[track_caller]
    fn create(&self, collection: &str, resource: Value) -> String {
        let reply = self.send(&format!("POST /{collection}"), resource);
        assert_eq!(reply.status, 201, "{reply:?}");
        reply.json()["id"].as_str().unwrap().into()
    }

    #[track_caller]
    fn patch(&self, path: &str, operation: Value) {
        let reply = self.send(&format!("PATCH {path}"), json!({"Operations": [operation]}));
        assert_eq!(reply.status, if path.starts_with("/Groups") { 204 } else { 200 }, "{reply:?}");
    }
}

fn person(server: &Server, who: &str) -> Value {
    let people = server.admin().run("people").json();
    people.as_array().unwrap().iter().find(|person| person["id"] == who).cloned().unwrap_or_default()
}

#[test]
fn scim2_tester_finds_nothing() {
    let company = Company::at(Server::start(""), "5m");
    let Scim(provider) = Scim::of(&company.server, "corp");
    let check = Run::new("python-scim", "-B").arg(repository().join("lab/scim_check.py"));
    check
        .arg(format!("{}/scim/v2", provider.url))
        .arg(&provider.ca)
        .env("SCIM_TOKEN", &provider.token)
        .says(" 0 failed");
}

#[test]
fn a_deactivation_ends_tokens_grants_and_streams_however_it_is_spelled() {
    let Stack { server, cluster, admin, agent: _agent } = Stack::own(Size::ControlPlane);
    let company = Company::at(server, "5m");
    let scim = Scim::of(&company.server, "corp");
    admin.apply(
        "RoleBinding devs {role: keelward-builtin/platform-reader, subjects: {teams: [devs]}}
        AccessPolicy more {role: keelward-builtin/contributor, eligible: {teams: [devs]}, maxDuration: 1h}",
    );
    let operations = |operation: Value| json!({"Operations": [operation]});
    let cases = [
        ("okta", "PATCH", operations(json!({"op": "replace", "value": {"active": false}}))),
        ("entra", "PATCH", operations(json!({"op": "Replace", "path": "active", "value": "False"}))),
        ("wizard", "PUT", json!({"userName": "wizard@corp.internal", "active": false, "groups": [], "password": "x"})),
        ("deleted", "DELETE", Value::Null),
        (
            "renamed",
            "PATCH",
            operations(json!({"op": "Replace", "path": "emails[type eq \"work\"].value", "value": "new@x.example"})),
        ),
    ];
    let bystander = company.log_in("bystander", json!(["devs"]));
    check_each(cases, |(login, method, body)| {
        let who = format!("{login}@x.example");
        let emails = json!([{"type": "work", "value": who.to_uppercase(), "primary": true}]);
        let id = scim.create("Users", json!({"userName": format!("{login}@corp.internal"), "emails": emails}));
        let user = company.log_in(login, json!(["devs"]));
        let script = company.server.with_token(&user.run("token create").ok());
        let request = user.run("request create more --reason test").json()["id"].take();
        let mut watch = script.kubectl("get namespaces --watch").spawn();
        watch.prints("kube-system");
        eventually("the cluster has the grant", || cluster_allows(&cluster, &who, "create pods"));

        assert!(scim.send(&format!("{method} /Users/{id}"), body).status < 300);
        script.run("whoami").refused("no longer vouches");
        watch.ends();
        admin.run(&format!("request show {request}")).says("its requester has left");
        admin.run(&format!("audit list --action request/revoke --access-request {request}")).says("has left");
        assert_eq!(column(&admin.audit(&format!("--action scim/users/de* --name {who}")), "/name"), [&*who]);
        admin.run(&format!("check k8s/pods/read --cluster prod -n default --as {who}")).refused("has left");
        eventually("the cluster has lost the grant", || !cluster_allows(&cluster, &who, "create pods"));
        assert_eq!(person(&company.server, &who)["status"], "departed");
        assert!(!admin.run("who-can k8s/pods/read --cluster prod").ok().contains(&who));
        company.try_log_in(login).1.prints("has deactivated or deleted");
    });
    bystander.run("whoami").ok();
}

#[test]
fn groups_map_to_teams_at_once_and_a_provider_reaches_only_its_own() {
    let company = Company::at(Server::start(""), "5m");
    let (server, admin) = (&company.server, company.server.admin());
    let as_ben = company.log_in("ben", json!(["devs"]));
    admin.apply(
        "IdentityProvider other {issuer: 'https://other.example', signIn: {clientId: k, emailDomains: [y.example]}}",
    );
    let (scim, other) = (Scim::of(server, "corp"), Scim::of(server, "other"));
    let teams = |who: &str| person(server, who)["teams"].take();
    let [ana, ben] = ["ana", "ben"].map(|name| scim.create("Users", json!({"userName": format!("{name}@x.example")})));
    let outsider = other.create("Users", json!({"userName": "cy@x.example"}));
    let members = [&ana, &outsider].map(|id| json!({"value": id}));
    let devs = scim.create("Groups", json!({"displayName": "devs", "members": members}));
    assert_eq!(
        [teams("ana@x.example"), teams("ben@x.example"), teams("cy@x.example")],
        [json!(["devs"]), json!(["devs"]), Value::Null]
    );

    // A group that has not been pushed might carry a deny.
    admin.run("token create --for ana@x.example").fails("must first sign in");
    assert_eq!(person(server, "ana@x.example")["status"], "pending");
    admin.apply("RoleBinding ana {role: keelward-builtin/auditor, subjects: {people: [ana@x.example]}}");
    admin.run("who-can platform/audit/read").says("ana@x.example must first sign in");
    let ops = scim.create("Groups", json!({"displayName": "Operations"}));
    scim.patch(&format!("/Groups/{ops}"), json!({"op": "Add", "path": "members", "value": [{"value": ana}]}));
    scim.patch(
        &format!("/Groups/{ops}"),
        json!({"op": "replace", "value": {"id": ops, "displayName": "CN=Ops,OU=Eng"}}),
    );
    let as_ana = server.user("ana@x.example");
    assert_eq!(as_ana.run("whoami").json()["teams"], json!(["devs", "ops"]));
    scim.patch(&format!("/Groups/{ops}"), json!({"op": "Remove", "path": "members", "value": [{"value": ana}]}));
    assert_eq!(as_ana.run("whoami").json()["teams"], json!(["devs"]));

    let alias = json!([{"value": "alias@x.example", "type": "other"}]);
    scim.patch(&format!("/Users/{ana}"), json!({"op": "Add", "path": "emails", "value": alias}));
    as_ana.run("whoami").ok();

    // His last sign-in says `devs` too, and SCIM's word is the later one.
    let joining = json!({"Operations": [{"op": "add", "path": "members", "value": [{"value": ben}]}]});
    let group = scim.send(&format!("PATCH /Groups/{devs}?attributes=members"), joining).json();
    assert!(column(&group["members"], "/value").contains(&ben), "{group}");
    scim.patch(&format!("/Groups/{devs}"), json!({"op": "remove", "path": format!("members[value eq \"{ben}\"]")}));
    assert_eq!(as_ben.run("whoami").json()["teams"], json!([]));

    for active in [false, true] {
        scim.patch(&format!("/Users/{ana}"), json!({"op": "replace", "path": "active", "value": active}));
        admin.run("forget ana@x.example").ok();
        assert_eq!(person(server, "ana@x.example")["status"], if active { "active" } else { "departed" });
    }
    as_ana.run("whoami").refused("revoked");
    server.user("ana@x.example").run("whoami").says("devs");

    assert_eq!(
        scim.send("POST /Users", json!({"userName": "twin", "emails": [{"value": "ana@x.example"}]})).status,
        409
    );
    assert_eq!(other.send(&format!("DELETE /Users/{ana}"), Value::Null).status, 404);
    assert_eq!(other.send("GET /Users", Value::Null).json()["totalResults"], 1);
    assert_eq!(
        scim.send("GET /Users?filter=userName+eq+%22ANA@x.example%22", Value::Null).json()["Resources"][0]["id"],
        ana
    );
    assert_eq!(Scim(admin.clone()).send("GET /Users", Value::Null).status, 401);
    scim.0.run("whoami").refused("not meant for this");
    as_ben.run("token create --scim corp").refused("platform/token/issue");
    admin.run("delete identityprovider other").ok();
    assert_eq!(other.send("GET /Users", Value::Null).status, 401);
}

#[test]
fn an_idle_leaver_is_found_and_told_from_a_lock_and_a_typo_in_the_settings_is_no_departure() {
    let company = Company::at(Server::start(""), "1s");
    let (server, admin) = (&company.server, company.server.admin());
    for login in ["gone", "locked", "stays"] {
        company.log_in(login, json!(["devs"]));
    }
    admin.run("lock locked@x.example --reason stolen").ok();
    let before = person(server, "stays@x.example");
    company.lab("DELETE accounts/gone", &json!({}));
    eventually("the leaver is found", || person(server, "gone@x.example")["status"] == "departed");
    eventually("the other is confirmed", || {
        person(server, "stays@x.example")["lastConfirmedAt"] != before["lastConfirmedAt"]
    });
    assert!(
        before["lastSeenAt"].is_string() && person(server, "stays@x.example")["lastSeenAt"] == before["lastSeenAt"]
    );
    assert_eq!(
        column(&admin.run("people").json(), "/statusReason"),
        ["corp no longer vouches for them, or their sign-in there has expired", "locked by keelward:admin: stolen", ""]
    );

    Scim::of(server, "corp").create("Users", json!({"userName": "stays@x.example"}));
    let typo = admin.run("get identityprovider corp -o yaml").ok().replace("x.example", "x.exampel");
    admin.run("apply -f -").stdin(typo).ok();
    let asked = || column(&admin.audit("--action person/refresh --name stays@x.example"), "/id").len();
    let earlier = asked();
    eventually("the provider is asked twice more", || asked() >= earlier + 2);
    assert_eq!(person(server, "stays@x.example")["status"], "active");
}

#[test]
fn a_claim_that_has_gone_outweighs_a_group_that_scim_has_not_updated_and_a_user_name_can_be_the_leaver() {
    let company = Company::at(Server::start(""), "1s");
    let scim = Scim::of(&company.server, "corp");
    let ana = company.log_in("ana", json!(["devs"]));
    let id = scim.create("Users", json!({"userName": "ana@x.example"}));
    scim.create("Groups", json!({"displayName": "devs", "members": [{"value": id}]}));
    for groups in [json!([]), json!(["devs"])] {
        company.hire("ana", json!({"groups": groups}));
        eventually("her teams follow the claim", || ana.run("whoami").json()["teams"] == groups);
    }

    let ben = company.log_in("ben", json!([]));
    let id = scim.create("Users", json!({"userName": "ben@x.example", "emails": [{"value": "b.long@x.example"}]}));
    ben.run("whoami").ok();
    scim.patch(&format!("/Users/{id}"), json!({"op": "replace", "path": "active", "value": false}));
    ben.run("whoami").refused("no longer vouches");
}

#[test]
fn of_two_providers_with_one_domain_only_a_persons_own_has_a_say() {
    let server = Server::start("");
    let [old, new] = ["old", "new"].map(|name| {
server.admin().apply(&format!("IdentityProvider {name} {{issuer: 'https://{name}.example', signIn: {{clientId: k, emailDomains: [x.example]}}}}"));
Scim::of(&server, name)
});
    let [by_old, by_new] = [&old, &new].map(|scim| scim.create("Users", json!({"userName": "ana@x.example"})));
    for (scim, id, active, status) in
        [(&new, &by_new, false, "active"), (&old, &by_old, false, "departed"), (&new, &by_new, true, "departed")]
    {
        scim.patch(&format!("/Users/{id}"), json!({"op": "replace", "path": "active", "value": active}));
        assert_eq!(person(&server, "ana@x.example")["status"], status);
    }
}
