//! Templates on a server: their objects come, change and go with them.

use crate::kit::*;

fn teams(entries: &str) -> String {
    let group = "{kind: ResourceGroup, metadata: {name: $(name)}, spec: {boundary: acme, namespaces: [$(name)]}}";
    let binding = "{kind: RoleBinding, metadata: {name: $(name)}, spec: {role: keelward-builtin/$(role), scope: /acme/$(name), subjects: {people: [$(name)@x.example]}}}";
    format!("Template teams {{defaults: {{role: reader}}, entries: [{entries}], objects: [{group}, {binding}]}}")
}

fn names(user: &User, kind: &str) -> Vec<String> {
    column(&user.run(&format!("get {kind} -n default")).json()["items"], "/metadata/name")
}

#[test]
fn removing_an_entry_removes_its_objects_unless_a_deny_needs_them() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("Boundary acme {}");
    let both = admin.apply_command(&teams("{name: pay}, {name: shop}")).json()["revision"].take();
    admin.apply_command(&teams("{name: pay}, {name: shop}")).says("0 changed, 5 unchanged");
    admin.run("delete rolebinding shop").fails("it is made by Template default/teams, entry shop");
    admin.apply_command("ResourceGroup shop {boundary: acme, namespaces: ['*']}").fails("it is made by Template");
    admin.run("apply -f -").stdin(admin.run("get rolebinding shop -o yaml").ok()).says("0 changed");

    admin.apply("RoleBinding no {deny: true, role: keelward-builtin/reader, scope: /acme/shop, subjects: {people: [cy@x.example]}}");
    admin.apply_command(&teams("{name: pay}")).fails("this deny is in force");
    admin.run("diff -f -").stdin(short(&teams("{name: pay}"))).fails("this deny is in force");
    admin.run("delete rolebinding no").ok();
    admin.run("diff -f -").stdin(short(&teams("{name: pay}"))).says("RoleBinding default/shop");
    admin.apply_command(&teams("{name: pay}")).says("RoleBinding default/shop deleted");
    assert_eq!(names(&admin, "resourcegroups"), ["pay"]);

    admin.run(&format!("rollback {both}")).says("RoleBinding default/shop created");
    admin.run("delete template teams").says("5 changed");
    assert!(names(&admin, "rolebindings").is_empty());
}

#[test]
fn a_template_takes_over_objects_that_were_written_by_hand_and_is_pruned_with_them() {
    let server = Server::start("");
    let admin = server.admin();
    let apply =
        |lines: &str| admin.run("apply --set main --prune -f -").stdin(short(&format!("Boundary acme {{}}\n{lines}")));
    apply("ResourceGroup pay {boundary: acme, namespaces: [pay]}").ok();
    apply(&teams("{name: pay}")).says("ResourceGroup pay updated");
    // Applied outside its set, it makes objects that are in none.
    admin.apply(&teams("{name: pay}, {name: shop}"));
    apply("").says("ResourceGroup shop deleted");
    assert!(names(&admin, "resourcegroups").is_empty());
}

#[test]
fn a_template_gives_its_author_no_right_over_what_it_makes() {
    let server = Server::start("");
    server.admin().apply(
        "Boundary acme {}
        ResourceGroup pay {boundary: acme, namespaces: [pay]}
        Role templates {rules: [{name: r, action: platform/template/*}]}
        RoleBinding templates {role: templates, subjects: {people: [lead@x.example]}}
        RoleBinding lead {role: keelward-builtin/owner, scope: /acme/pay, subjects: {people: [lead@x.example]}}",
    );
    let lead = server.user("lead@x.example");
    let give = |scope: &str| {
        let binding = format!(
            "{{kind: RoleBinding, metadata: {{name: $(name)}}, spec: {{role: keelward-builtin/reader, scope: {scope}, subjects: {{people: [$(name)@x.example]}}}}}}"
        );
        lead.apply_command(&format!("Template people {{entries: [{{name: ana}}], objects: [{binding}]}}"))
    };
    give("/").refused("platform/roleBinding/create");
    give("/acme/pay").says("RoleBinding default/ana created");
}

#[test]
fn a_warning_from_the_server_is_shown_at_the_templates_line() {
    let server = Server::start("");
    let admin = server.admin();
    let file = admin.file("teams.yaml", short(&format!("Boundary acme {{}}\n{}", teams("{name: pay, role: redaer}"))));
    let applied = admin.run(&format!("apply -f {file}")).finish();
    assert_eq!(applied.stderr.matches("(from Template default/teams, entry pay)").count(), 1, "{applied:?}");
    assert!(applied.stderr.contains("teams.yaml:10:"), "{applied:?}");
    admin.run("describe template teams").says("RoleBinding default/pay: Role keelward-builtin/redaer does not exist");
}
