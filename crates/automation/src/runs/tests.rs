use std::{collections::BTreeMap, time::Duration};

use jiff::SignedDuration;
use keelward_authority::{Error, Result};
use keelward_lab::check_each;
use keelward_policy::object::{Kind, PlaybookSpec};
use serde_json::json;

use super::{
    create::{Order, bind_parameters},
    execute::start_run,
    history::{changed, read},
    run::{Run, RunState},
    service::{approve, cancel, start},
    storage,
    sweep::end_abandoned_runs,
};
use crate::testing::{ADMIN, ANA, TestAutomation, grant, key, object};

/// Three playbooks that read configs. `unbound` has no right to, and `risky` needs approval. Ana may run and approve
/// them all.
async fn with_playbooks() -> TestAutomation {
    let steps = r#"steps: [{name: find, configs: {name: "*"}}]"#;
    TestAutomation::new(&[
        object("Playbook", "bound", &format!("{{{steps}}}")),
        object("Playbook", "unbound", &format!("{{{steps}}}")),
        object("Playbook", "risky", &format!("{{approval: true, {steps}}}")),
        grant("playbooks", "playbooks: [{name: bound}, {name: risky}]", "platform/config/read"),
        grant("ana", &format!("people: [{ANA}]"), "platform/playbook/run, platform/playbook/approve"),
    ])
    .await
}

async fn start_as(test: &TestAutomation, who: &str, playbook: &str) -> Result<Run> {
    start(&test.automation, &test.operation(who), key(Kind::Playbook, playbook), BTreeMap::new(), None).await
}

async fn when_over(test: &TestAutomation, mut run: Run) -> Run {
    while !run.is_over() {
        run = changed(&test.automation, &test.operation(ADMIN), &run, Duration::MAX).await.unwrap();
    }
    run
}

#[track_caller]
fn assert_refused(outcome: Result<Run>, words: &str) {
    assert!(matches!(&outcome, Err(Error::Refused(why)) if why.contains(words)), "{outcome:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_has_the_rights_of_the_playbook_and_not_of_its_starter() {
    let test = with_playbooks().await;
    test.push(ADMIN, json!([{"type": "config", "name": "db"}])).await.unwrap();

    let run = when_over(&test, start_as(&test, ANA, "bound").await.unwrap()).await;
    assert_eq!(run.state, RunState::Succeeded);
    assert_eq!(run.steps[0].message, "read 1 configs");

    let run = when_over(&test, start_as(&test, ADMIN, "unbound").await.unwrap()).await;
    assert_eq!(run.state, RunState::Failed);
    assert!(run.error.unwrap().contains("playbook:default/unbound platform/config/read"));

    assert_refused(start_as(&test, "stranger@x.example", "bound").await, "platform/playbook/run");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_approved_once_and_by_someone_else() {
    let test = with_playbooks().await;
    let run = start_as(&test, ANA, "risky").await.unwrap();
    assert_eq!(run.state, RunState::Waiting);

    assert_refused(approve(&test.automation, &test.operation(ANA), &run.id).await, "a run that they started");
    let approved = approve(&test.automation, &test.operation(ADMIN), &run.id).await.unwrap();
    assert_eq!(when_over(&test, approved).await.state, RunState::Succeeded);
    assert_refused(approve(&test.automation, &test.operation(ADMIN), &run.id).await, "not waiting for approval");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_of_another_version_of_the_playbook_is_not_approved() {
    let test = with_playbooks().await;
    let current = start_as(&test, ANA, "risky").await.unwrap();
    let mut outdated = Run { id: "outdated".into(), ..current.clone() };
    outdated.spec.steps[0].name = "other".parse().unwrap();
    storage::add(&test.automation, &outdated).await.unwrap();

    assert_refused(approve(&test.automation, &test.operation(ADMIN), "outdated").await, "has changed since");
    let approved = approve(&test.automation, &test.operation(ADMIN), &current.id).await.unwrap();
    assert_eq!(when_over(&test, approved).await.state, RunState::Succeeded);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_playbook_that_led_to_an_order_is_not_run_by_it() {
    let test = with_playbooks().await;
    let order_after = |earlier: &str| Order {
        playbook: key(Kind::Playbook, "risky"),
        parameters: BTreeMap::new(),
        target: None,
        chain: vec![earlier.parse().unwrap()],
        id: None,
        parent: None,
    };
    let ana = test.operation(ANA);

    let error = start_run(&test.automation, &ana, order_after("playbook:default/risky")).await.unwrap_err();
    assert!(error.to_string().contains("would run itself"), "{error}");
    start_run(&test.automation, &ana, order_after("playbook:default/bound")).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_sweep_ends_only_the_runs_that_are_abandoned() {
    let test = with_playbooks().await;
    let admin = test.operation(ADMIN);
    let waiting = start_as(&test, ANA, "risky").await.unwrap();
    let cancelled = start_as(&test, ANA, "risky").await.unwrap();
    cancel(&test.automation, &admin, &cancelled.id).await.unwrap();
    storage::renew_lease(&test.automation, "alive").await.unwrap();

    let copy = |id: &str| Run { id: id.into(), ..waiting.clone() };
    let long_ago = waiting.started_at - SignedDuration::from_hours(25);
    let cases = [
        (copy("recent"), RunState::Waiting),
        (Run { started_at: long_ago, ..copy("unapproved") }, RunState::Cancelled),
        (Run { state: RunState::Running, ..copy("alive") }, RunState::Running),
        (Run { state: RunState::Running, ..copy("dead") }, RunState::Interrupted),
        (Run { parent: Some(waiting.id.clone()), ..copy("child") }, RunState::Waiting),
        (Run { parent: Some(cancelled.id.clone()), ..copy("orphan") }, RunState::Cancelled),
    ];
    for (run, _) in &cases {
        storage::add(&test.automation, run).await.unwrap();
    }

    end_abandoned_runs(&test.automation).await.unwrap();

    for (run, expected) in cases {
        assert_eq!(read(&test.automation, &admin, &run.id).await.unwrap().state, expected, "{}", run.id);
    }
}

#[test]
fn parameters_are_those_that_the_playbook_declares() {
    let parameters = json!([{"name": "app", "options": ["web", "worker"]}, {"name": "note", "default": "none"}]);
    let spec: PlaybookSpec = serde_json::from_value(json!({"parameters": parameters})).unwrap();
    let bind = |given| bind_parameters(&spec, serde_json::from_value(given).unwrap());

    assert_eq!(json!(bind(json!({"app": "web"})).unwrap()), json!({"app": "web", "note": "none"}));
    let cases = [
        ("app is required", json!({})),
        ("app is one of: web, worker", json!({"app": "db"})),
        ("there is no parameter \"other\"", json!({"app": "web", "other": ""})),
        ("at most 4096 bytes", json!({"app": "web", "note": "x".repeat(4097)})),
    ];
    check_each(cases, |(words, given)| {
        let error = bind(given).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    });
}
