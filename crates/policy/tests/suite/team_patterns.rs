//! Mapping a provider's groups to teams by a pattern.

use keelward_policy::object::TeamPattern;
use serde_json::json;

use super::*;

#[test]
fn a_group_maps_to_the_team_of_its_middle_part_and_never_to_admins() {
    let cases = [
        ("eng-*", "*", "eng-payments", Some("payments")),
        ("eng-*", "*", "eng-Payments", Some("payments")),
        ("CN=*,OU=Eng", "eng-*", "CN=Search,OU=Eng", Some("eng-search")),
        ("eng-*", "*", "Eng-payments", None),
        ("eng-*", "*", "eng-", None),
        ("eng-*", "*", "eng-data science", None),
        ("eng-*", "*", "eng-admins", None),
        ("eng-*", "*", "eng-ADMINS", None),
        ("*", "ad*", "mins", None),
        ("ab*ba", "*", "aba", None),
    ];
    check_each(cases, |(value, team, group, expected)| {
        let pattern: TeamPattern = serde_json::from_value(json!({"value": value, "team": team})).unwrap();
        assert_eq!(pattern.team_for(group).as_deref(), expected);
        assert_eq!(pattern.value_for("admins"), None);
    });
}

fn provider(pattern: &str) -> String {
    let sign_in = "{clientId: keelward, emailDomains: [x.example]}";
    format!("IdentityProvider sso {{issuer: \"https://sso.example\", signIn: {sign_in}, teamPatterns: [{pattern}]}}")
}

#[test]
fn a_pattern_has_one_star() {
    check_each(
        ["{value: eng}", "{value: '*-*'}", "{value: 'eng-*', team: eng}", "{value: '*', team: 'a *'}"],
        |pattern| {
            let problems = Bundle::load(vec![Source::new("policy.yaml", short(&provider(pattern)))]).report([]);
            assert!(problems.len() == 1 && problems[0].field.starts_with("spec.teamPatterns[0]"), "{problems:#?}");
        },
    );
}

#[test]
fn lint_knows_the_teams_that_a_pattern_fills_and_no_others() {
    let binding = "RoleBinding all {role: keelward-builtin/reader, subjects: {teams: [eng-web, egn-web, eng-Web]}}";
    let policy = compile(&short(&format!("{}\n{binding}", provider("{value: 'eng-*', team: 'eng-*'}"))));
    let fields: Vec<String> = policy.warnings(now(), |_| true).into_iter().map(|warning| warning.field).collect();
    assert_eq!(fields, ["spec.subjects.teams[1]", "spec.subjects.teams[2]"]);
}
