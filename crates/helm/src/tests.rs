//! Jobs and repositories, on a real store and without Helm.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use keelward_authority::{Error, Repository};
use keelward_control::testing::TestControl;
use keelward_policy::syntax::Name;

use crate::repositories::Namesake;
use crate::{
    helm::Helm,
    job::{Job, LONGEST_SILENCE, Progress},
    repositories,
};

const ADMIN: &str = "dee@acme.example";
const ANA: &str = "ana@acme.example";
const BEN: &str = "ben@acme.example";

const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec:
  members: [dee@acme.example]
";

fn helm(test: &TestControl) -> Arc<Helm> {
    Helm::new(test.control.clone(), "helm".into(), Duration::from_secs(300))
}

/// A job of Ana's that has just reported.
fn job(state: Progress) -> Job {
    Job {
        id: "0a1b".into(),
        operation: "install".into(),
        cluster: "prod".into(),
        namespace: "payments".into(),
        release: "shop".into(),
        started_by: ANA.into(),
        started_at: Timestamp::now(),
        state,
        error: None,
        manifest: None,
        reported_at: Timestamp::now(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_is_shown_to_its_starter_and_to_auditors_and_never_with_its_manifest() {
    let test = TestControl::new(POLICY).await;
    let helm = helm(&test);
    let stored = job(Progress::Succeeded);
    Job { manifest: Some("kind: Secret".into()), ..stored.clone() }.save(test.control.store()).await.unwrap();

    assert_eq!(helm.job(&test.operation(ANA), &stored.id).await.unwrap(), stored);
    assert_eq!(helm.job(&test.operation(ADMIN), &stored.id).await.unwrap(), stored);
    assert!(matches!(helm.job(&test.operation(BEN), &stored.id).await, Err(Error::Refused(_))));

    assert!(matches!(helm.job(&test.operation(ADMIN), "none").await, Err(Error::NotFound(_))));
    assert!(matches!(helm.job(&test.operation(BEN), "none").await, Err(Error::Refused(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_falls_silent_before_it_is_over_is_interrupted() {
    let test = TestControl::new(POLICY).await;
    let store = test.control.store();
    let long_ago = Timestamp::now() - LONGEST_SILENCE;
    let cases = [
        (Progress::Running, Timestamp::now(), Progress::Running),
        (Progress::Running, long_ago, Progress::Interrupted),
        (Progress::Succeeded, long_ago, Progress::Succeeded),
    ];
    for (reported, reported_at, shown) in cases {
        let stored = Job { reported_at, ..job(reported) };
        stored.save(store).await.unwrap();
        assert_eq!(Job::load(store, &stored.id).await.unwrap().unwrap().state, shown);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_shows_each_step_and_ends_with_the_job() {
    let test = TestControl::new(POLICY).await;
    let running = job(Progress::Running);
    running.save(test.control.store()).await.unwrap();

    let steps = helm(&test).watch_job(&test.operation(ANA), &running.id).await.unwrap();
    job(Progress::Failed).save(test.control.store()).await.unwrap();
    let states: Vec<Progress> = steps.map(|step| step.unwrap().state).collect().await;
    assert_eq!(states, [Progress::Running, Progress::Failed]);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_an_admin_changes_the_repositories_and_a_bad_one_is_not_kept() {
    let test = TestControl::new(POLICY).await;
    let control = &test.control;
    let admin = test.operation(ADMIN);
    let ana = test.operation(ANA);
    let name: Name = "acme".parse().unwrap();
    let good = Repository { url: "https://charts.example".into(), username: Some("robot".into()) };
    let bad = Repository { url: "http://charts.example".into(), username: None };

    assert!(matches!(
        repositories::add(control, &ana, &name, &good, Some("word"), Namesake::Keep).await,
        Err(Error::Refused(_))
    ));
    assert!(matches!(
        repositories::add(control, &ana, &name, &bad, None, Namesake::Keep).await,
        Err(Error::Refused(_))
    ));
    assert!(matches!(
        repositories::add(control, &admin, &name, &bad, None, Namesake::Keep).await,
        Err(Error::BadInput(_))
    ));
    assert!(matches!(
        repositories::add(control, &admin, &name, &good, None, Namesake::Keep).await,
        Err(Error::BadInput(_))
    ));
    assert!(repositories::list(control, &admin).unwrap().is_empty());

    let add = |namesake| repositories::add(control, &admin, &name, &good, Some("word"), namesake);
    add(Namesake::Keep).await.unwrap();
    assert!(matches!(add(Namesake::Keep).await, Err(Error::Conflict(_))));
    add(Namesake::Replace).await.unwrap();
    assert_eq!(repositories::list(control, &admin).unwrap().get(&name), Some(&good));

    assert!(matches!(repositories::remove(control, &ana, &name).await, Err(Error::Refused(_))));
    repositories::remove(control, &admin, &name).await.unwrap();
    assert!(repositories::list(control, &admin).unwrap().is_empty());
}
