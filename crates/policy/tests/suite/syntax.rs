//! The small languages inside a policy: selectors, patterns, principals and the rest.

use std::{cell::RefCell, collections::BTreeMap, fmt::Debug, str::FromStr};

use keelward_lab::check_each;
use keelward_policy::syntax::{Duration, Labels, Pattern, Principal, Reference, ScopePath, Selector};
use proptest::{
    collection,
    sample::select,
    strategy::Strategy,
    test_runner::{Config, RngSeed, TestRunner},
};

/// Whether a selector matches something with the label `env=prod`, and one other label whose value is empty.
fn matches_prod(selector: &str) -> bool {
    let labels = Labels::from([("env".into(), "prod".into()), ("x.io/blank".into(), String::new())]);
    selector.parse::<Selector>().unwrap().matches(&labels)
}

#[test]
fn a_selector_matches_what_it_does_in_kubernetes() {
    let matching = [
        "env=prod",
        "env == prod",
        "env!=dev",
        "tier!=web",
        "env in(dev, prod)",
        "tier notin (a)",
        "env",
        "! tier",
        "x.io/blank=",
        "env in (a,prod),!tier",
    ];
    check_each(matching, |text| assert!(matches_prod(text)));
}

#[test]
fn a_selector_misses_what_it_does_in_kubernetes() {
    let missing =
        ["env=Prod", "env!=prod", "env notin (prod)", "tier in (a)", "!env", "tier", "tier=", "env=prod,tier"];
    check_each(missing, |text| assert!(!matches_prod(text)));
}

#[test]
fn a_malformed_selector_is_refused() {
    assert!("env=prod".parse::<Selector>().is_ok());

    let malformed = [
        "",
        " ",
        ",",
        "env=prod,",
        "env in ()",
        "env in (a",
        "env: prod",
        "env=pro*",
        "env=a=b",
        "!env=prod",
        "env IN (a)",
        "a in (b))",
    ];
    check_each(malformed, |text| assert!(text.parse::<Selector>().is_err()));
}

#[test]
fn a_pattern_in_another_syntax_is_refused() {
    assert!("pay-*".parse::<Pattern>().unwrap().matches("pay-"));

    let foreign = ["", "*-prod", "a*b", "**", "a,b", "prod-?", "!prod", " prod", "^prod$"];
    check_each(foreign, |text| assert!(text.parse::<Pattern>().is_err()));
}

/// The one spelling of a principal's ID, or `None` if the text is refused.
fn canonical_id(text: &str) -> Option<String> {
    let principal = text.parse::<Principal>().ok()?;
    Some(principal.to_string())
}

#[test]
fn only_e_mail_addresses_ignore_case() {
    assert_eq!(canonical_id("Éva@Acme.Example").unwrap(), "éva@acme.example");
    assert_eq!(canonical_id("github:Octo@Cat").unwrap(), "github:Octo@Cat");
}

#[test]
fn a_malformed_reserved_or_disguised_principal_is_refused() {
    assert!(canonical_id("kim@acme.example").is_some());

    let refused = [
        "ana",
        "system:masters",
        "keelward:x",
        "Service:ci",
        "\u{212a}im@acme.example",
        "a@b\n",
        "a@b, c@d",
        "*@acme.example",
        "a\u{200b}@b",
        "playbook:x",
    ];
    check_each(refused, |text| assert_eq!(canonical_id(text), None));
}

/// Short text, made of pieces that mean something to one parser or another.
fn fuzzed_text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a", "B", "1", "h", "m", " ", ",", "(", ")", "=", "!", "*", "/", ":", "@", " in ", " notin ", "é", "İ", "\0",
        "-", ".", "team", "playbook",
    ];
    // Most are very short, since long text is hardly ever valid.
    const LENGTHS: &[usize] = &[1, 2, 3, 5, 9];

    select(LENGTHS)
        .prop_flat_map(|length: usize| collection::vec(select(PIECES), length))
        .prop_map(|pieces: Vec<&str>| pieces.concat())
}

/// Whether the text parses. If it does, the value must print as something that parses to the same.
fn parses_and_round_trips<T: FromStr + ToString + PartialEq + Debug>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    let reparsed = value.to_string().parse::<T>().ok();
    assert_eq!(reparsed, Some(value), "{text:?}");
    true
}

/// Whatever parses must print as something that parses to the same, and nothing may panic.
#[test]
fn fuzzed_text_round_trips_or_is_refused() {
    let config = Config { cases: 60_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let accepted: RefCell<BTreeMap<&str, usize>> = RefCell::default();

    let result = TestRunner::new(config).run(&fuzzed_text(), |text| {
        let results = [
            ("Selector", parses_and_round_trips::<Selector>(&text)),
            ("Pattern", parses_and_round_trips::<Pattern>(&text)),
            ("Principal", parses_and_round_trips::<Principal>(&text)),
            ("Reference", parses_and_round_trips::<Reference>(&text)),
            ("ScopePath", parses_and_round_trips::<ScopePath>(&text)),
            ("Duration", parses_and_round_trips::<Duration>(&text)),
        ];
        for (name, parses) in results {
            *accepted.borrow_mut().entry(name).or_default() += usize::from(parses);
        }
        Ok(())
    });
    result.unwrap();

    // A parser that refused everything would pass the check above.
    let accepted = accepted.into_inner();
    assert!(accepted.values().all(|count| *count > 20), "{accepted:?}");
}
