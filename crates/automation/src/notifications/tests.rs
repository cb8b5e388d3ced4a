use jiff::{SignedDuration, Timestamp};
use keelward_store::tasks::{Queue, Task};
use serde_json::json;

use super::{
    deliver::deliver,
    event::Event,
    queue::{Delivery, announce},
};
use crate::{
    catalogue::entry::Entry,
    runs::list,
    testing::{ADMIN, TestAutomation, grant, object},
};

/// `reader` and `blind` each start a run when a check fails, and only `reader` may read checks.
async fn with_notifications() -> TestAutomation {
    let on = |event: &str| format!("{{events: [{event}], playbook: {{name: fix}}}}");
    TestAutomation::new(&[
        object("Playbook", "fix", r#"{approval: true, steps: [{name: find, configs: {name: "*"}}]}"#),
        object("Notification", "reader", &on("checkFailed")),
        object("Notification", "blind", &on("checkFailed")),
        object("Notification", "other", &on("locked")),
        grant("run", "notifications: [{name: reader}, {name: blind}]", "platform/playbook/run"),
        grant("read", "notifications: [{name: reader}]", "platform/check/read"),
    ])
    .await
}

fn failed_check() -> Event {
    Event::check_failed(&Entry::parse(json!({"type": "check", "name": "web"})).unwrap(), "it answered 500")
}

async fn due(test: &TestAutomation) -> Vec<Task<Delivery>> {
    test.automation.tasks().list(Queue::DueDeliveries, Timestamp::MAX, 100).await.unwrap()
}

async fn names_of_due(test: &TestAutomation) -> Vec<String> {
    let mut names: Vec<String> = due(test).await.iter().map(|task| task.value.notification.name.to_string()).collect();
    names.sort();
    names
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_is_queued_for_those_that_want_it_existed_and_did_not_cause_it() {
    let test = with_notifications().await;

    let earlier = Event { time: Timestamp::now() - SignedDuration::from_hours(1), ..failed_check() };
    announce(&test.automation, &earlier).await.unwrap();
    assert!(due(&test).await.is_empty());

    let caused = Event { chain: vec!["notification:default/reader".parse().unwrap()], ..failed_check() };
    announce(&test.automation, &caused).await.unwrap();
    assert_eq!(names_of_due(&test).await, ["blind"]);

    announce(&test.automation, &Event { chain: Vec::new(), ..caused }).await.unwrap();
    assert_eq!(names_of_due(&test).await, ["blind", "reader"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_notification_that_may_read_the_subject_acts_and_it_acts_once() {
    let test = with_notifications().await;
    let event = failed_check();
    announce(&test.automation, &event).await.unwrap();

    let deliveries = due(&test).await;
    assert_eq!(deliveries.len(), 2);
    for task in deliveries {
        // The second attempt is what follows a crash before the first was stored.
        deliver(&test.automation, task.clone()).await.unwrap();
        deliver(&test.automation, task).await.unwrap();
    }

    let runs = list(&test.automation, &test.operation(ADMIN), None, 10).await.unwrap();
    let starters: Vec<&str> = runs.iter().map(|run| run.chain[0].as_str()).collect();
    assert_eq!(starters, ["notification:default/reader"]);

    // Neither the refusal nor the success is tried again.
    announce(&test.automation, &event).await.unwrap();
    assert!(due(&test).await.is_empty());
}
