//! Templates: what they make, what a value cannot do, and where their errors point.

use keelward_policy::{
    Severity,
    load::{changed_by_takeover, objects_left_behind},
    object::{Key, Kind},
};
use serde_json::json;

use super::*;

const TEAMS: &str = "\
apiVersion: keelward.dev/v1
kind: Template
metadata: {name: teams, namespace: eng}
spec:
  defaults: {role: reader}
  entries:
    - {name: pay, people: [ana@x.example], role: editor}
    - {name: shop, people: [ben@x.example]}
  objects:
    - kind: ResourceGroup
      metadata: {name: $(name)}
      spec: {boundary: acme, namespaces: [$(name)-*], description: $$(name) is $(name)}
    - kind: RoleBinding
      metadata: {name: $(name)}
      spec:
        role: keelward-builtin/$(role)
        scope: /acme/$(name)
        subjects: {people: $(people)}
---
{apiVersion: keelward.dev/v1, kind: Boundary, metadata: {name: acme}}
";

fn load(text: &str) -> Bundle {
    Bundle::load(vec![Source::new("teams.yaml", text)])
}

fn key(text: &str) -> Key {
    text.parse().unwrap()
}

#[test]
fn a_template_makes_what_would_be_written_by_hand() {
    let by_hand = objects(
        &short(
            "Boundary acme {}
            ResourceGroup pay {boundary: acme, namespaces: [pay-*], description: $(name) is pay}
            ResourceGroup shop {boundary: acme, namespaces: [shop-*], description: $(name) is shop}
            RoleBinding pay {role: keelward-builtin/editor, scope: /acme/pay, subjects: {people: [ana@x.example]}}
            RoleBinding shop {role: keelward-builtin/reader, scope: /acme/shop, subjects: {people: [ben@x.example]}}",
        )
        .replace("metadata: {", "metadata: {namespace: eng, "),
    );
    let made = objects(TEAMS).into_iter().filter(|(key, _)| key.kind != Kind::Template);
    assert_eq!(made.map(|(key, object)| (key, object.without_stamp().into())).collect::<Objects>(), by_hand);
}

#[test]
fn an_explanation_names_the_template_and_the_entry() {
    let reason = explain(&compile(TEAMS), &in_namespace("ana@x.example", "k8s/pods/write", "pay-eu")).reason;
    assert!(reason.ends_with("RoleBinding eng/pay (rule editor; from Template eng/teams, entry pay)"), "{reason}");
}

#[test]
fn an_error_has_the_templates_line_and_names_the_entry() {
    let cases = [
        ("[ben@x.example]", "[ben]", 18, "entry shop: \"ben\" is not a principal"),
        (", people: [ben@x.example]", "", 18, "entry shop: there is no value `people`"),
        ("role: editor", "rol: editor", 7, "entry pay: no object uses `rol`"),
        ("{name: shop,", "{name: pay,", 8, "two entries are named pay"),
        ("{name: shop,", "{team: shop,", 8, "the entry has no `name`"),
        ("scope: /", "scop: /", 17, "entry pay: unknown field \"scop\""),
        ("$(role)", "$(rol)", 16, "there is no value `rol`"),
        ("$(role)", "$(role", 16, "a placeholder is not closed"),
        ("kind: RoleBinding", "kind: Template", 13, "cannot make Templates"),
        (
            "{name: $(name)}\n      spec:\n",
            "{name: all}\n      spec:\n",
            14,
            "entry shop: RoleBinding eng/all is made for the entry pay too",
        ),
    ];
    check_each(cases, |(right, wrong, line, words)| {
        let problems = load(&TEAMS.replace(right, wrong)).report([]);
        assert!(problems.len() == 1 && problems[0].message.contains(words), "{problems:#?}");
        assert_eq!(problems[0].position.as_ref().unwrap().line, line);
    });
}

#[test]
fn a_warning_about_a_made_object_has_the_templates_line_and_names_the_entry_once() {
    let bundle = load(&TEAMS.replace("role: editor", "role: edtior"));
    let warnings = Policy::compile(bundle.objects.clone(), Facts::default()).warnings(now(), |_| true);
    let [warning] = &bundle.report(warnings)[..] else { panic!() };
    assert!(warning.message.ends_with("does not exist (from Template eng/teams, entry pay)"), "{warning}");
    assert_eq!(warning.position.as_ref().unwrap().line, 16);
}

#[test]
fn a_value_cannot_change_the_structure() {
    let cases = [
        ("role: editor", "role: \"editor\\ndeny: false\"", "could change what the text around it says"),
        ("role: editor", "role: 'a, b'", "could change"),
        ("role: editor", "role: a/b", "could change"),
        ("role: editor", "role: '*'", "could change"),
        ("role: editor", "role: ''", "could change"),
        ("role: editor", "role: $(name)", "could change"),
        ("role: editor", "role: 1.10", "must be text"),
        ("role: editor", "role: [editor]", "must be text"),
        ("[ana@x.example]", "{teams: [admins]}", "must be text, a number, a boolean or a list of those"),
        ("[ana@x.example]", "[]", "`subjects` is empty"),
        ("{people: $(people)}", "{$(role): $(people)}", "cannot name one"),
        ("kind: RoleBinding", "kind: $(role)", "cannot choose the kind"),
    ];
    check_each(cases, |(right, wrong, words)| {
        let bundle = load(&TEAMS.replace(right, wrong));
        let problems = bundle.report([]);
        assert!(!bundle.is_whole() && problems[0].message.contains(words), "{problems:#?}");
    });
}

#[test]
fn a_template_without_entries_is_told_to_go() {
    let problems =
        load(&short("Template none {entries: [], objects: [{kind: Team, metadata: {name: $(name)}}]}")).report([]);
    assert_eq!(problems[0].message, "the Template has no `entries`");
}

#[test]
fn taking_over_is_refused_if_it_changes_a_deny_and_warned_of_if_it_changes_anything_else() {
    let binding = |deny: bool, who: &str| {
        format!("{{role: keelward-builtin/reader, deny: {deny}, subjects: {{people: [{who}@x.example]}}}}")
    };
    let cases = [(true, "ana", None), (true, "cy", Some(Severity::Error)), (false, "cy", Some(Severity::Warning))];
    check_each(cases, |(deny, who, expected)| {
        let stored = objects(&short(&format!("RoleBinding ana {}", binding(deny, who))));
        let made = format!("{{kind: RoleBinding, metadata: {{name: $(name)}}, spec: {}}}", binding(deny, "ana"));
        let puts = objects(&short(&format!("Template t {{entries: [{{name: ana}}], objects: [{made}]}}")));
        assert_eq!(changed_by_takeover(&stored, &puts).pop().map(|problem| problem.severity), expected);
    });
}

#[test]
fn a_notification_whose_connection_is_missing_is_warned_of() {
    check_each([("chat", 0), ("caht", 1)], |(name, count)| {
        let text = format!(
            "Connection chat {{type: http, url: 'https://x.example'}}\nNotification n {{events: [locked], connection: {name}}}"
        );
        assert_eq!(compile(&short(&text)).warnings(now(), |_| true).len(), count);
    });
}

#[test]
fn a_template_holds_no_credential() {
    let template = |more: &str| {
        let connection = format!(
            "{{kind: Connection, metadata: {{name: $(name)}}, spec: {{type: http, url: 'https://x.example'{more}}}}}"
        );
        load(&short(&format!("Template chat {{entries: [{{name: a}}], objects: [{connection}]}}")))
    };
    assert!(template("").is_whole());
    assert!(template(", bearerToken: s3cret").report([])[0].message.contains("cannot hold a credential"));
}

#[test]
fn a_short_template_cannot_stand_for_more_than_the_limits() {
    let entries: Vec<Value> = (0..2000).map(|number| json!({"name": format!("t{number}")})).collect();
    let team = |description: &str| json!({"kind": "Team", "metadata": {"name": "$(name)"}, "spec": {"description": description}});
    let cases = [(vec![team("a"); 101], "200000 objects"), (vec![team(&"a".repeat(40_000))], "64 MiB")];
    check_each(cases.iter().map(|(objects, words)| (objects.len(), *words)).enumerate(), |(index, (_, words))| {
        let template =
            keelward_lab::world::object("Template", "many", json!({"entries": entries, "objects": cases[index].0}));
        assert!(load(&template.to_string()).report([])[0].message.contains(words));
    });
}

#[test]
fn an_export_loads_beside_its_template_unless_a_copy_was_edited() {
    let export = serde_json::to_string(&objects(TEAMS).values().collect::<Vec<_>>()).unwrap();
    assert_eq!(objects(&export), objects(TEAMS));
    assert_eq!(load(&export).written().count(), 2);
    assert!(load(&export.replace("/acme/pay", "/")).report([])[0].message.contains("defined twice"));
    assert!(
        load(&export.replace("\"name\":\"pay\",\"namespace", "\"name\":\"copy\",\"namespace")).report([])[0]
            .message
            .contains("makes no such object")
    );
}

#[test]
fn made_objects_change_only_with_their_template() {
    let stored = objects(TEAMS);
    let (group, binding) = (key("ResourceGroup shop"), key("RoleBinding eng/shop"));
    let without_shop = objects(&TEAMS.replace("    - {name: shop, people: [ben@x.example]}\n", ""));
    assert_eq!(objects_left_behind(&stored, &without_shop, &[]), Ok(vec![group, binding.clone()]));
    assert_eq!(objects_left_behind(&stored, &Objects::new(), &[key("Template eng/teams")]).unwrap().len(), 4);

    let as_stored = Objects::from([(binding.clone(), stored[&binding].clone())]);
    assert_eq!(objects_left_behind(&stored, &as_stored, &[]), Ok(Vec::new()));
    let by_hand = Objects::from([(binding.clone(), stored[&binding].without_stamp().into())]);
    check_each([(&by_hand, vec![]), (&Objects::new(), vec![binding.clone()])], |(puts, removals)| {
        let problems = objects_left_behind(&stored, puts, &removals).unwrap_err();
        assert_eq!(problems[0].message, "it is made by Template eng/teams, entry shop");
    });
    assert!(
        objects_left_behind(&Objects::new(), &as_stored, &[]).unwrap_err()[0].message.contains("makes no such object")
    );
}

#[test]
fn no_wildcard_from_before_templates_gains_their_actions() {
    check_each(
        [("*", false), ("read", false), ("platform/*/read", false), ("platform/template/*", true)],
        |(entry, has_it)| {
            let policy = compile(&short(&format!(
                "Role r {{rules: [{{name: r, action: '{entry}'}}]}}\nRoleBinding b {{role: r, subjects: {{people: [ana@x.example]}}}}"
            )));
            let question =
                json!({"as": "ana@x.example", "action": "platform/template/read", "resource": {"type": "template"}});
            assert_eq!(allowed(&policy, &question), has_it);
        },
    );
}
