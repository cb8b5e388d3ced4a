use keelward_lab::world::Dice;
use keelward_policy::syntax::{Duration, Labels, Pattern, Principal, Reference, ScopePath, Selector};

#[test]
fn selectors_mean_what_they_do_in_kubernetes() {
    let labels = Labels::from([("env".into(), "prod".into()), ("x.io/blank".into(), String::new())]);
    let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
    for text in [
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
    ] {
        assert!(matches(text), "{text}");
    }
    for text in ["env=Prod", "env!=prod", "env notin (prod)", "tier in (a)", "!env", "tier", "tier=", "env=prod,tier"] {
        assert!(!matches(text), "{text}");
    }
    for text in [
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
    ] {
        assert!(text.parse::<Selector>().is_err(), "{text}");
    }
}

#[test]
fn a_pattern_in_another_syntax_is_refused() {
    for text in ["", "*-prod", "a*b", "**", "a,b", "prod-?", "!prod", " prod", "^prod$"] {
        assert!(text.parse::<Pattern>().is_err(), "{text}");
    }
    assert!("pay-*".parse::<Pattern>().unwrap().matches("pay-"));
}

#[test]
fn only_e_mail_addresses_ignore_case() {
    let id = |text: &str| text.parse::<Principal>().map(|principal| principal.to_string()).ok();
    assert_eq!(id("Éva@Acme.Example").unwrap(), "éva@acme.example");
    assert_eq!(id("github:Octo@Cat").unwrap(), "github:Octo@Cat");
    for text in [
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
    ] {
        assert_eq!(id(text), None, "{text:?}");
    }
}

/// Whatever parses must print as something that parses to the same, and nothing may panic.
#[test]
fn fuzzed_text_round_trips_or_is_refused() {
    fn check<T: std::str::FromStr + ToString + PartialEq + std::fmt::Debug>(text: &str) -> usize {
        let Ok(value) = text.parse::<T>() else { return 0 };
        assert_eq!(value.to_string().parse::<T>().ok(), Some(value), "{text:?}");
        1
    }
    let pieces = [
        "a", "B", "1", "h", "m", " ", ",", "(", ")", "=", "!", "*", "/", ":", "@", " in ", " notin ", "é", "İ", "\0",
        "-", ".", "team", "playbook",
    ];
    let mut dice = Dice::new(7);
    let mut accepted = [0; 6];
    for _ in 0..60_000 {
        let text: String = (0..dice.pick(&[1, 2, 3, 5, 9])).map(|_| dice.pick(&pieces)).collect();
        let results = [
            check::<Selector>,
            check::<Pattern>,
            check::<Principal>,
            check::<Reference>,
            check::<ScopePath>,
            check::<Duration>,
        ];
        accepted.iter_mut().zip(results).for_each(|(count, check)| *count += check(&text));
    }
    assert!(accepted.iter().all(|count| *count > 20), "{accepted:?}");
}
