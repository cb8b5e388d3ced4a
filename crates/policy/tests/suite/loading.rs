//! From the text of policy files to objects, and the errors on the way.

use std::collections::BTreeMap;

use keelward_policy::load::{MAX_BYTES, MAX_OBJECTS};
use serde_json::json;

use super::*;

/// Every error in a policy file, as its author would see them.
fn report(text: &str) -> String {
    let bundle = Bundle::load(vec![Source::new("policy.yaml", text)]);
    let policy = Policy::compile(bundle.objects.clone(), Facts::default());
    itertools::join(bundle.report(policy.errors().to_vec()), "\n")
}

/// The objects as `kubectl get -o json` gives them: in a List, each with the fields that a cluster adds.
fn exported_by_kubectl(mut items: Vec<Value>) -> Value {
    for object in &mut items {
        object["status"] = json!({"conditions": []});
        object["metadata"]["uid"] = json!("1");
        object["metadata"]["creationTimestamp"] = Value::Null;
        object["metadata"]["managedFields"] = json!([{"manager": "kubectl"}]);
        object["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
    }
    json!({"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}})
}

#[test]
fn a_policy_loads_alike_however_it_was_saved() {
    let clean = objects(ACME);
    assert_eq!(clean.len(), 20);

    let values: Vec<Value> = clean.values().map(|object| object.to_json()).collect();
    let list = exported_by_kubectl(values.clone());
    let utf16: Vec<u8> = format!("\u{feff}{ACME}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let with_empty_documents = format!("---\n{}\n---\n", ACME.replace("---\n", "---\n# nothing\n---\n{}\n---\n"));
    let in_other_case = ACME.replace("kind: RoleBinding", "kind: rolebinding").replace("ana@acme", "Ana@ACME");
    let forms = BTreeMap::from([
        ("Windows line endings", ACME.replace('\n', "\r\n").into_bytes()),
        ("a byte order mark", format!("\u{feff}{ACME}").into_bytes()),
        ("UTF-16", utf16),
        ("empty documents", with_empty_documents.into_bytes()),
        ("kinds and addresses in another case", in_other_case.into_bytes()),
        ("a JSON array", serde_json::to_vec(&values).unwrap()),
        ("a List in JSON with tabs", serde_json::to_string_pretty(&list).unwrap().replace("  ", "\t").into_bytes()),
        ("a List in YAML", serde_saphyr::to_string(&list).unwrap().into_bytes()),
    ]);

    check_each(forms.keys().copied(), |form| {
        let source = Source::from_bytes("form", &forms[form]).unwrap();
        assert!(objects(&source.text) == clean, "the objects differ");
    });
}

#[test]
fn a_file_in_another_encoding_is_refused() {
    assert!(Source::from_bytes("utf-8.yaml", b"caf\xc3\xa9").is_ok());
    assert_eq!(Source::from_bytes("latin.yaml", b"caf\xe9").unwrap_err().message, "latin.yaml is not UTF-8 text");
}

#[test]
fn every_error_is_reported_at_once_with_its_line() {
    golden!(report(&short(
        "Rolebindng a {}
         RoleBinding b {role: r, subjets: {teams: [t]}, expires: tomorrow, scope: acme}
         RoleBinding c {role: r, subjects: {people: ['*', ana@x]}}
         RoleBinding d {role: r}
         RoleBinding e {role: r, subjects: {teams: [t]}, deny: yes}
         Role f {rules: [{name: x, actions: [k8s/pod/read, k8s/secrets/read, helm/releases/read], dataActions: [k8s/pods/exec]}]}
         Role g {rules: [{name: x, action: 'mcp:run'}, {name: y, action: k8s/pods/list}]}
         Scope h {targets: [{global: {name: '*'}}]}
         Scope i {targets: [{kubernetes: {namespace: '*-prod', clusterSelector: 'env: prod'}}]}
         Team 2024 {}
         Team j {members: [ana@x, ben, cy@x, dee]}
         Team k {members: ['team:j']}
         ResourceGroup l {boundary: b, namespaces: [Payments]}
         Action m {action: k8s/x/y, namespaced: true, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}
         Action n {action: k8s/x/z, namespaced: true, rules: [{apiGroups: [x], resources: ['*'], verbs: [bind]}]}
         IdentityProvider system {issuer: 'http://idp.example', exchange: {audience: a, require: {sub: '*'}}}
         Boundary o {}
         Boundary o {}"
    )));
}

#[test]
fn emptiness_never_means_everything() {
    let binding = |rest: &str| format!("RoleBinding b {{role: r, {rest}}}");
    let cases = [
        binding("subjects: {}"),
        binding("subjects: {teams: []}"),
        binding("subjects: {playbooks: [{}]}"),
        binding("subjects: {teams: [t]}, constraint: {}"),
        binding("subjects: {teams: [t]}, constraint: null"),
        binding("subjects: {teams: [t]}, constraint: {resource: null}"),
        binding("subjects: {teams: [t]}, scope: ''"),
        binding("subjects: {teams: [t]}, expiresAt: null"),
        binding("subjects: {teams: [t]}, deny: null"),
        "AccessPolicy a {role: r, eligible: {teams: [t]}, approvers: {teams: []}, maxDuration: 1h}".into(),
        "Role r {rules: []}".into(),
        "Role r {rules: [{name: x, action: read, resource: null}]}".into(),
        "Scope s {targets: []}".into(),
        "Scope s {targets: [{kubernetes: {}}]}".into(),
        "Scope s {targets: [{config: {tagSelector: ' '}}]}".into(),
        "ResourceGroup g {boundary: b, namespaces: [a], clusters: []}".into(),
    ];
    check_each(cases, |case| assert!(report(&short(&case)).contains("` is empty")));

    // Where an empty field can only mean nothing, it is accepted.
    let harmless = "Team t {members: [], description: ''}\nRoleBinding b {role: r, subjects: {people: [], teams: [t]}}";
    assert_eq!(report(&short(harmless)), "");
}

#[test]
fn an_ambiguous_or_broken_file_names_the_cause() {
    let cause = |text: &str| report(text).lines().take(2).collect::<Vec<_>>().join(" ");
    golden!([
        cause("kind: Team\nkind: Role\n"),
        cause("kind: Team\nmetadata:\n\tname: a\n"),
        cause("just words"),
        cause("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: a}\n"),
        cause("apiVersion: keelward.dev/v1\nkind: Scope\nmetadata: {name: a, namespace: keelward-builtin}\nspec: {targets: [{view: {name: a}}]}"),
        cause("kind: List\nitems:\n- {apiVersion: keelward.dev/v1, kind: Team, metadata: {name: a}}\n- {kind: Team}\n"),
    ].join("\n"));
}

#[test]
fn aliases_that_multiply_past_the_limit_are_refused() {
    // Each level repeats the one before it nine times.
    let mut text = String::from("a0: &a0 x\n");
    for level in 1..12 {
        let aliases = vec![format!("*a{}", level - 1); 9].join(",");
        text.push_str(&format!("a{level}: &a{level} [{aliases}]\n"));
    }
    assert!(report(&text).contains("limit"));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    assert!(report(&format!("a: {}{}", "[".repeat(40), "]".repeat(40))).contains("limit of 32 levels"));
}

#[test]
fn more_bytes_than_the_limit_are_refused() {
    assert!(report(&" ".repeat(MAX_BYTES + 1)).contains("limit of 64 MiB"));
}

#[test]
fn more_objects_than_the_limit_are_refused() {
    assert!(report(&format!("[{}]", "1,".repeat(MAX_OBJECTS + 1))).contains("limit of 200000 objects"));
}

#[test]
fn the_json_schema_is_current() {
    golden!(serde_json::to_string_pretty(&keelward_policy::object::json_schema()).unwrap());
}

#[test]
fn a_list_with_misspelled_items_is_an_error_and_not_an_empty_list() {
    let list = |field: &str| format!("{{apiVersion: v1, kind: List, metadata: {{}}, {field}}}");
    let team = "[{apiVersion: keelward.dev/v1, kind: Team, metadata: {name: a}, spec: {}}]";
    assert_eq!(objects(&list(&format!("items: {team}"))).len(), 1);
    assert_eq!(report(&list("items: null")), "");
    let misspelled = report(&list(&format!("itmes: {team}")));
    assert!(misspelled.contains("keeps its objects in `items`, and this one has `itmes`"), "{misspelled}");
}

#[test]
fn an_empty_required_claim_is_an_error_whatever_its_name() {
    let provider = |value: &str| {
        let sign_in = json!({"clientId": "a", "emailDomains": ["x.example"], "require": {"hd": "x", "teams": value}});
        let spec = json!({"issuer": "https://id.example", "signIn": sign_in});
        json!({"apiVersion": "keelward.dev/v1", "kind": "IdentityProvider", "metadata": {"name": "a"}, "spec": spec})
    };
    assert_eq!(report(&provider("sre").to_string()), "");
    let empty = report(&provider("").to_string());
    assert!(empty.contains("`teams` is empty"), "{empty}");
}
