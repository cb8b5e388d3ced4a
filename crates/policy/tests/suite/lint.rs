//! Warnings about policies that are valid, and probably not what their authors meant.

use super::*;

const BASE: &str = "Boundary a {}
    ResourceGroup g {boundary: a, namespaces: [web]}
    Role secrets {rules: [{name: all, action: k8s/secrets/reveal}]}
    Role pods {rules: [{name: all, action: k8s/pods/write}]}
";
const PROVIDER: &str = "IdentityProvider corp {issuer: 'https://id.example', signIn: {clientId: c, emailDomains: [x]}, teams: [{team: temps, value: t}, {team: devs, value: d}, {team: admins, value: a}]}";

const NO_WARNINGS: [&str; 0] = [];

/// The warnings about [`BASE`] and these lines, each as `<object's name>: <message>`.
fn warnings_with(lines: &str, facts: Facts) -> Vec<String> {
    let policy = Policy::compile(objects(&short(&format!("{BASE}{lines}"))), facts);
    let warnings = policy.warnings(now(), |_| true).into_iter();
    warnings.map(|warning| format!("{}: {}", warning.object.unwrap().name, warning.message)).collect()
}

fn warnings(lines: &str) -> Vec<String> {
    warnings_with(lines, Facts::default())
}

/// The warning that the deny `no` can be got around through a workload.
fn got_around(how: &str) -> String {
    format!("no: this deny can be got around: {how}, and so can have a workload read the Secret")
}

/// A deny, named `no`, of reading Secrets.
fn deny(subjects: &str) -> String {
    format!("RoleBinding no {{role: secrets, deny: true, subjects: {{{subjects}}}}}")
}

/// An allow, named `yes`, of writing Pods.
fn allow(subjects: &str) -> String {
    format!("RoleBinding yes {{role: pods, scope: /a/g, subjects: {{{subjects}}}}}")
}

#[test]
fn a_deny_on_a_team_that_a_provider_fills_is_judged_before_anyone_signs_in() {
    let through = "has k8s/pods/write through RoleBinding default/yes";
    let cases = [
        ("teams: [temps]", "teams: [temps]", "a member of team:temps"),
        ("teams: [temps]", "people: ['*']", "a member of team:temps"),
        ("teams: [temps]", "teams: [devs]", "a member of team:temps, if the provider also puts them in team:devs,"),
        ("people: [cy@x]", "teams: [devs]", "cy@x, if the provider also puts them in team:devs,"),
        ("people: ['*']", "teams: [devs]", "*, if the provider also puts them in team:devs,"),
    ];
    check_each(cases, |(denied, allowed, who)| {
        let found = warnings(&[PROVIDER, &deny(denied), &allow(allowed)].join("\n"));
        assert_eq!(found, [got_around(&format!("{who} {through}"))]);
    });
}

#[test]
fn a_deny_on_an_empty_team_is_judged_before_anyone_joins() {
    let lines = ["Team temps {}", &deny("teams: [temps]"), &allow("teams: [temps]")].join("\n");
    assert_eq!(
        warnings(&lines),
        [got_around("a member of team:temps has k8s/pods/write through RoleBinding default/yes")]
    );
}

/// These lines, in a policy where the provider's team `devs` may write Pods.
fn beside_devs(lines: &str) -> String {
    [PROVIDER, &allow("teams: [devs]"), lines].join("\n")
}

#[test]
fn nobody_is_suspected_of_a_team_of_another_provider() {
    assert_eq!(warnings(&beside_devs(&deny("people: [cy@x]"))).len(), 1);
    assert_eq!(warnings(&beside_devs(&deny("people: [cy@elsewhere]"))), NO_WARNINGS);
}

#[test]
fn nobody_who_has_signed_in_is_suspected_of_other_teams() {
    let lines = beside_devs(&deny("people: [cy@x]"));
    assert_eq!(warnings(&lines).len(), 1);

    let signed_in = Facts { people: vec![("cy@x".parse().unwrap(), Default::default())], ..Facts::default() };
    assert_eq!(warnings_with(&lines, signed_in), NO_WARNINGS);
}

#[test]
fn a_team_that_the_deny_excepts_is_no_way_around_it() {
    assert_eq!(warnings(&beside_devs(&deny("teams: [temps]"))).len(), 1);

    let excepted = "RoleBinding no {role: secrets, deny: true, subjects: {teams: [temps]}, except: {teams: [devs]}}";
    assert_eq!(warnings(&beside_devs(excepted)), NO_WARNINGS);
}

#[test]
fn a_way_that_another_deny_closes_is_not_shown() {
    let open = beside_devs(&deny("teams: [temps]"));
    assert_eq!(warnings(&open).len(), 1);

    let closed = "RoleBinding closed {role: pods, deny: true, subjects: {teams: [temps]}}";
    assert_eq!(warnings(&format!("{open}\n{closed}")), NO_WARNINGS);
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

/// A policy in which `cy@x` may write Pods, with a Scope named `some`.
fn cy_writes_pods() -> String {
    format!("Scope some {{targets: [{{kubernetes: {{name: one}}}}]}}\n{}", allow("people: [cy@x]"))
}

const CY_WRITES_PODS: &str = "cy@x has k8s/pods/write through RoleBinding default/yes";

#[test]
fn a_way_that_is_closed_only_in_part_is_still_open() {
    let base = cy_writes_pods();
    // One deny with a rule for Secrets and a rule for Pods. Each argument ends its rule.
    let deny_both = |secrets: &str, pods: &str| {
        warnings(&format!(
            "{base}\nRole both {{rules: [{{name: s, action: k8s/secrets/reveal{secrets}}}, {{name: p, action: k8s/pods/write{pods}}}]}}
            RoleBinding no {{role: both, deny: true, subjects: {{people: [cy@x]}}}}"
        ))
    };
    let scoped = ", resource: {scopeRef: some}";

    assert_eq!(deny_both("", scoped), [got_around(CY_WRITES_PODS)]);
    assert_eq!(deny_both("", ""), NO_WARNINGS);
    assert_eq!(deny_both(scoped, ""), NO_WARNINGS);
}

#[test]
fn a_way_that_is_closed_only_for_a_while_is_still_open() {
    let for_a_while =
        "RoleBinding closed {role: pods, deny: true, subjects: {people: [cy@x]}, expiresAt: '2031-01-01T00:00:00Z'}";
    let lines = format!("{}\n{}\n{for_a_while}", cy_writes_pods(), deny("people: [cy@x]"));
    assert_eq!(warnings(&lines), [got_around(CY_WRITES_PODS)]);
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

    let sound = [
        role("actions: [k8s/*/read, k8s/secrets/*], notActions: [k8s/secrets/*]"),
        role("actions: [k8s/pods/*, k8s/secrets/*], notActions: [k8s/secrets/delete]"),
        format!("{leaky}\nRoleBinding no {{role: most, deny: true, subjects: {{people: [cy@x]}}}}"),
    ];
    check_each(sound, |lines| assert_eq!(warnings(&lines), NO_WARNINGS));
}

const SEARCH_WIDE: &str = "namespaces: [search, 'search-*']";
const SEARCH_ADS: &str = "namespaces: [search-ads]";
const ADS_TEAM: &str = "subjects: {teams: [ads]}";

/// The warnings about the resource groups `search` and `ads`, given the rest of each and of the binding in `ads`.
fn overlap_warnings(search: &str, ads: &str, ads_binding: &str) -> Vec<String> {
    warnings(&format!(
        "Team search {{}}\nTeam ads {{}}
        ResourceGroup search {{boundary: a, {search}}}\nResourceGroup ads {{boundary: a, {ads}}}
        RoleBinding search {{role: pods, scope: /a/search, subjects: {{teams: [search]}}}}
        RoleBinding ads {{role: pods, scope: /a/ads, {ads_binding}}}"
    ))
}

#[test]
fn a_group_that_takes_in_another_teams_namespaces_is_named() {
    check_each(["search-ads", "search-ads-*"], |theirs| {
        let ads = format!("namespaces: ['{theirs}'], clusterSelector: env=prod");
        let expected = format!(
            "search: \"search-*\" takes in \"{theirs}\" of ResourceGroup ads, so team:search has rights there too"
        );
        assert_eq!(overlap_warnings(SEARCH_WIDE, &ads, ADS_TEAM), [expected]);
    });
}

#[test]
fn two_groups_that_share_a_namespace_are_both_named() {
    assert_eq!(overlap_warnings("namespaces: [shared]", "namespaces: [shared]", ADS_TEAM).len(), 2);
}

#[test]
fn an_overlap_that_is_only_apparent_or_plainly_meant_is_not_named() {
    assert_eq!(overlap_warnings(SEARCH_WIDE, SEARCH_ADS, ADS_TEAM).len(), 1);

    let cases = [
        (SEARCH_WIDE, "namespaces: [searchlight]", ADS_TEAM),
        ("namespaces: ['*']", SEARCH_ADS, ADS_TEAM),
        ("namespaces: ['kube-*']", "namespaces: [kube-system]", ADS_TEAM),
        (SEARCH_WIDE, SEARCH_ADS, "subjects: {teams: [ads, search]}"),
        (SEARCH_WIDE, SEARCH_ADS, "subjects: {teams: [ads]}, deny: true"),
    ];
    check_each(cases, |(search, ads, binding)| assert_eq!(overlap_warnings(search, ads, binding), NO_WARNINGS));
}

#[test]
fn groups_that_clusters_or_selectors_keep_apart_do_not_overlap() {
    let limited = |search: &str, ads: &str| {
        overlap_warnings(&format!("{SEARCH_WIDE}, {search}"), &format!("{SEARCH_ADS}, {ads}"), ADS_TEAM)
    };
    assert_eq!(limited("clusterSelector: 'env in (prod,dr)'", "clusterSelector: env=prod").len(), 1);

    let kept_apart = [
        ("clusters: [eu]", "clusters: [us]"),
        ("clusterSelector: env=prod", "clusterSelector: env=staging"),
        ("clusterSelector: env!=prod", "clusterSelector: env=prod"),
        ("namespaceSelector: '!ads'", "namespaceSelector: ads"),
    ];
    check_each(kept_apart, |(search, ads)| assert_eq!(limited(search, ads), NO_WARNINGS));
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
    assert_eq!(provider(", event_name: push"), NO_WARNINGS);
}
