use keelward_policy::load::{MAX_BYTES, MAX_OBJECTS};
use serde_json::json;

use super::*;

fn report(text: &str) -> String {
    let bundle = Bundle::load(vec![Source::new("policy.yaml", text)]);
    let policy = Policy::compile(bundle.objects.clone(), Facts::default());
    itertools::join(bundle.report(policy.errors().to_vec()), "\n")
}

#[test]
fn a_policy_loads_alike_however_it_was_saved() {
    let clean = objects(ACME);
    assert_eq!(clean.len(), 20);
    let values: Vec<_> = clean.values().map(|object| object.to_json()).collect();
    let mut exported = values.clone();
    for object in &mut exported {
        object["status"] = json!({"conditions": []});
        object["metadata"]["uid"] = json!("1");
        object["metadata"]["creationTimestamp"] = Value::Null;
        object["metadata"]["managedFields"] = json!([{"manager": "kubectl"}]);
        object["metadata"]["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": "{}"});
    }
    let list = json!({"apiVersion": "v1", "items": exported, "kind": "List", "metadata": {"resourceVersion": ""}});
    let utf16: Vec<u8> = format!("\u{feff}{ACME}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        ACME.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{ACME}").into_bytes(),
        utf16,
        format!("---\n{}\n---\n", ACME.replace("---\n", "---\n# nothing\n---\n{}\n---\n")).into_bytes(),
        ACME.replace("kind: RoleBinding", "kind: rolebinding").replace("ana@acme", "Ana@ACME").into_bytes(),
        serde_json::to_vec(&values).unwrap(),
        serde_json::to_string_pretty(&list).unwrap().replace("  ", "\t").into_bytes(),
        serde_saphyr::to_string(&list).unwrap().into_bytes(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert!(objects(&Source::from_bytes("form", form).unwrap().text) == clean, "form {index}");
    }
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
    for case in cases {
        assert!(report(&short(&case)).contains("` is empty"), "{case}");
    }
    assert_eq!(
        report(&short(
            "Team t {members: [], description: ''}\nRoleBinding b {role: r, subjects: {people: [], teams: [t]}}"
        )),
        ""
    );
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
fn input_past_a_limit_is_refused_by_name() {
    let laughs: String = (1..12)
        .map(|level| format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(",")))
        .collect();
    assert!(report(&format!("a0: &a0 x\n{laughs}")).contains("limit"));
    assert!(report(&format!("a: {}{}", "[".repeat(40), "]".repeat(40))).contains("limit of 32 levels"));
    assert!(report(&" ".repeat(MAX_BYTES + 1)).contains("limit of 64 MiB"));
    assert!(report(&format!("[{}]", "1,".repeat(MAX_OBJECTS + 1))).contains("limit of 200000 objects"));
}

#[test]
fn the_json_schema_is_current() {
    golden!(serde_json::to_string_pretty(&keelward_policy::object::json_schema()).unwrap());
}
