use super::*;

const BASE: &str = "Boundary a {}
    ResourceGroup g {boundary: a, namespaces: [web]}
    Role secrets {rules: [{name: all, action: k8s/secrets/reveal}]}
    Role pods {rules: [{name: all, action: k8s/pods/write}]}
";
const PROVIDER: &str = "IdentityProvider corp {issuer: 'https://id.example', signIn: {clientId: c, emailDomains: [x]}, teams: [{team: temps, value: t}, {team: devs, value: d}, {team: admins, value: a}]}";

fn warnings_with(lines: &str, facts: Facts) -> Vec<String> {
    let policy = Policy::compile(objects(&short(&format!("{BASE}{lines}"))), facts);
    let warnings = policy.warnings(now(), |_| true).into_iter();
    warnings.map(|warning| format!("{}: {}", warning.object.unwrap().name, warning.message)).collect()
}

fn warnings(lines: &str) -> Vec<String> {
    warnings_with(lines, Facts::default())
}

fn got_around(how: &str) -> String {
    format!("no: this deny can be got around: {how}, and so can have a workload read the Secret")
}

fn deny(subjects: &str) -> String {
    format!("RoleBinding no {{role: secrets, deny: true, subjects: {{{subjects}}}}}")
}

fn allow(subjects: &str) -> String {
    format!("RoleBinding yes {{role: pods, scope: /a/g, subjects: {{{subjects}}}}}")
}

#[test]
fn a_deny_on_a_team_that_a_provider_fills_is_judged_before_anyone_signs_in() {
    let through = "has k8s/pods/write through RoleBinding default/yes";
    for (denied, allowed, who) in [
        ("teams: [temps]", "teams: [temps]", "a member of team:temps"),
        ("teams: [temps]", "people: ['*']", "a member of team:temps"),
        ("teams: [temps]", "teams: [devs]", "a member of team:temps, if the provider also puts them in team:devs,"),
        ("people: [cy@x]", "teams: [devs]", "cy@x, if the provider also puts them in team:devs,"),
        ("people: ['*']", "teams: [devs]", "*, if the provider also puts them in team:devs,"),
    ] {
        let found = warnings(&[PROVIDER, &deny(denied), &allow(allowed)].join("\n"));
        assert_eq!(found, [got_around(&format!("{who} {through}"))]);
    }
    let unfilled = ["Team temps {}", &deny("teams: [temps]"), &allow("teams: [temps]")].join("\n");
    assert_eq!(warnings(&unfilled), [got_around(&format!("a member of team:temps {through}"))]);
}

#[test]
fn nobody_is_suspected_of_a_team_that_they_cannot_be_in_or_of_a_way_that_is_closed() {
    let none: [String; 0] = [];
    let with = |more: &[&str]| [&[PROVIDER, &allow("teams: [devs]")], more].concat().join("\n");
    assert_eq!(warnings(&with(&[&deny("people: [cy@elsewhere]")])), none);
    let signed_in = Facts { people: vec![("cy@x".parse().unwrap(), Default::default())], ..Facts::default() };
    assert_eq!(warnings_with(&with(&[&deny("people: [cy@x]")]), signed_in), none);
    let excepted = "RoleBinding no {role: secrets, deny: true, subjects: {teams: [temps]}, except: {teams: [devs]}}";
    assert_eq!(warnings(&with(&[excepted])), none);
    let closed = "RoleBinding closed {role: pods, deny: true, subjects: {teams: [temps]}}";
    assert_eq!(warnings(&with(&[&deny("teams: [temps]"), closed])), none);
}

#[test]
fn a_way_that_can_be_asked_for_is_shown_beside_a_standing_one() {
    let offer = "AccessPolicy ask {role: keelward-builtin/apps-operator, scope: /a, eligible: {teams: [devs]}, maxDuration: 1h}";
    let who = "a member of team:temps";
    assert_eq!(
        warnings(&[PROVIDER, &deny("teams: [temps]"), &allow("teams: [temps]"), offer].join("\n")),
        [
            got_around(&format!("{who} has k8s/pods/write through RoleBinding default/yes")),
            got_around(&format!(
                "{who}, if the provider also puts them in team:devs, can ask for k8s/pods/exec through AccessPolicy default/ask"
            )),
        ]
    );
}

#[test]
fn a_way_that_is_closed_only_in_part_or_for_a_while_is_still_open() {
    let open = [got_around("cy@x has k8s/pods/write through RoleBinding default/yes")];
    let base = format!("Scope some {{targets: [{{kubernetes: {{name: one}}}}]}}\n{}", allow("people: [cy@x]"));
    let both = |secrets: &str, pods: &str| {
        warnings(&format!(
            "{base}\nRole both {{rules: [{{name: s, action: k8s/secrets/reveal{secrets}}}, {{name: p, action: k8s/pods/write{pods}}}]}}
            RoleBinding no {{role: both, deny: true, subjects: {{people: [cy@x]}}}}"
        ))
    };
    let scoped = ", resource: {scopeRef: some}";
    assert_eq!(both("", scoped), open);
    assert!(both("", "").is_empty() && both(scoped, "").is_empty());
    let for_a_while =
        "RoleBinding closed {role: pods, deny: true, subjects: {people: [cy@x]}, expiresAt: '2031-01-01T00:00:00Z'}";
    assert_eq!(warnings(&[&base, &deny("people: [cy@x]"), for_a_while].join("\n")), open);
}

#[test]
fn leaving_secrets_out_by_not_actions_is_judged_like_a_deny() {
    let role = |rule: &str| format!("Role most {{rules: [{{name: r, {rule}}}]}}");
    let leaky = role("actions: [k8s/pods/write, k8s/secrets/*], notActions: [k8s/secrets/*]");
    assert_eq!(
        warnings(&leaky),
        [
            "most: leaving out Secrets can be got around: it has k8s/pods/write, and so its holders can have a workload read them"
        ]
    );
    for sound in [
        role("actions: [k8s/*/read, k8s/secrets/*], notActions: [k8s/secrets/*]"),
        role("actions: [k8s/pods/*, k8s/secrets/*], notActions: [k8s/secrets/delete]"),
        format!("{leaky}\nRoleBinding no {{role: most, deny: true, subjects: {{people: [cy@x]}}}}"),
    ] {
        assert_eq!(warnings(&sound), [""; 0], "{sound}");
    }
}

#[test]
fn a_group_that_takes_in_another_teams_namespaces_is_named() {
    let groups = |search: &str, ads: &str, binding: &str| {
        warnings(&format!(
            "Team search {{}}\nTeam ads {{}}
            ResourceGroup search {{boundary: a, {search}}}\nResourceGroup ads {{boundary: a, {ads}}}
            RoleBinding search {{role: pods, scope: /a/search, subjects: {{teams: [search]}}}}
            RoleBinding ads {{role: pods, scope: /a/ads, {binding}}}"
        ))
    };
    let (wide, ads) = ("namespaces: [search, 'search-*']", "subjects: {teams: [ads]}");
    for theirs in ["search-ads", "search-ads-*"] {
        assert_eq!(
            groups(wide, &format!("namespaces: ['{theirs}'], clusterSelector: env=prod"), ads),
            [format!(
                "search: \"search-*\" takes in \"{theirs}\" of ResourceGroup ads, so team:search has rights there too"
            )]
        );
    }
    assert_eq!(groups("namespaces: [shared]", "namespaces: [shared]", ads).len(), 2);

    let narrow = "namespaces: [search-ads]";
    let both = |search: &str, ads_too: &str| groups(&format!("{wide}, {search}"), &format!("{narrow}, {ads_too}"), ads);
    assert_eq!(both("clusterSelector: 'env in (prod,dr)'", "clusterSelector: env=prod").len(), 1);
    for meant in [
        groups(wide, "namespaces: [searchlight]", ads),
        groups("namespaces: ['*']", narrow, ads),
        groups("namespaces: ['kube-*']", "namespaces: [kube-system]", ads),
        groups(wide, narrow, "subjects: {teams: [ads, search]}"),
        groups(wide, narrow, "subjects: {teams: [ads]}, deny: true"),
        both("clusters: [eu]", "clusters: [us]"),
        both("clusterSelector: env=prod", "clusterSelector: env=staging"),
        both("clusterSelector: env!=prod", "clusterSelector: env=prod"),
        both("namespaceSelector: '!ads'", "namespaceSelector: ads"),
    ] {
        assert_eq!(meant, [""; 0]);
    }
}

#[test]
fn a_provider_for_github_actions_should_name_its_event() {
    let provider = |more: &str| {
        warnings(&format!(
            "IdentityProvider github {{issuer: 'https://token.actions.githubusercontent.com', exchange: {{audience: k, require: {{ref: refs/heads/main{more}}}}}}}"
        ))
    };
    assert!(provider("")[0].contains("pull_request_target"));
    assert_eq!(provider(", event_name: '*'"), provider(""));
    assert_eq!(provider(", event_name: push"), [""; 0]);
}
