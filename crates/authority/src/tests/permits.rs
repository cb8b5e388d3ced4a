//! Permits, and the records that go with them.

use http::Method;
use keelward_kubernetes::request::ApiRequest;

use super::{ADMIN, READER, STRANGER, authority, recorded};
use crate::{
    Error, Permit, Result,
    actions::{BackUp, IssueToken, ListTokens, ProjectorTask, ProjectorWrite, ReadAudit, ResourceRequest, Serving},
    audit::Outcome,
    routing::Routed,
    testing::TestAuthority,
};

fn request(line: &str) -> ApiRequest {
    let (method, path) = line.split_once(' ').unwrap();
    ApiRequest::parse(method.parse::<Method>().unwrap(), path, None).unwrap()
}

async fn permit(test: &TestAuthority, who: &str, line: &str, serving: Serving) -> Result<Permit<ResourceRequest>> {
    let state = test.state();
    let request = request(line);
    let routed = Routed::new(&state, &"prod".parse().unwrap(), request.attributes().unwrap())?;
    ResourceRequest::decide(&test.operation(who), &routed, &request, serving)?.record().await
}

#[test]
fn a_permit_and_a_refusal_are_both_recorded() {
    let test = authority();
    assert!(ReadAudit::permit(&test.operation(ADMIN), &test.state()).is_ok());
    assert!(matches!(ReadAudit::permit(&test.operation(READER), &test.state()), Err(Error::Refused(_))));
    let action = String::from("platform/audit/read");
    assert_eq!(
        recorded(&test),
        [(ADMIN.into(), action.clone(), Outcome::Allowed), (READER.into(), action, Outcome::Refused)]
    );
}

#[tokio::test]
async fn a_permit_holds_the_request_that_was_judged_and_its_record_names_the_place() {
    let test = authority();
    let permit = permit(&test, READER, "GET /api/v1/namespaces/shop/pods/web", Serving::Plain).await.unwrap();
    assert_eq!((permit.cluster.as_str(), permit.request.path()), ("prod", "/api/v1/namespaces/shop/pods/web"));
    let record = test.audit.take().remove(0);
    assert_eq!(
        [record.action, record.cluster, record.namespace, record.name],
        ["k8s/pods/read", "prod", "shop", "web"]
    );
    assert_eq!(record.request_id, permit.operation().request_id());
}

#[test]
fn a_request_cannot_be_judged_by_the_attributes_of_another() {
    let test = authority();
    let state = test.state();
    let read = request("GET /api/v1/namespaces/shop/pods/web");
    let routed = Routed::new(&state, &"prod".parse().unwrap(), read.attributes().unwrap()).unwrap();
    let decide = |request| ResourceRequest::decide(&test.operation(READER), &routed, request, Serving::Plain).is_ok();
    assert!(decide(&read));
    let deletion = request("DELETE /api/v1/namespaces/shop/pods/web");
    assert!(!decide(&deletion));
}

#[tokio::test]
async fn masking_opens_only_a_read_of_secrets() {
    let test = authority();
    assert!(permit(&test, READER, "GET /api/v1/namespaces/shop/secrets", Serving::Masked).await.is_ok());
    assert!(permit(&test, READER, "GET /api/v1/namespaces/shop/secrets", Serving::Plain).await.is_err());
    assert!(permit(&test, READER, "DELETE /api/v1/namespaces/shop/secrets/db", Serving::Masked).await.is_err());
}

#[tokio::test]
async fn without_the_audit_log_reads_go_on_and_changes_and_looks_at_secrets_do_not() {
    let test = authority();
    let needs_durable_record = [
        "DELETE /api/v1/namespaces/shop/pods/web",
        "GET /api/v1/namespaces/shop/pods/web/exec",
        "GET /api/v1/namespaces/shop/secrets/db",
    ];
    for line in needs_durable_record {
        test.audit.set_down(false);
        assert!(permit(&test, ADMIN, line, Serving::Plain).await.is_ok(), "{line}");
        test.audit.set_down(true);
        assert!(matches!(permit(&test, ADMIN, line, Serving::Plain).await, Err(Error::Unavailable(_))), "{line}");
    }
    assert!(permit(&test, ADMIN, "GET /api/v1/namespaces/shop/pods", Serving::Plain).await.is_ok());
}

#[tokio::test]
async fn not_even_an_admin_changes_what_keelward_manages() {
    let test = authority();
    assert!(permit(&test, ADMIN, "DELETE /api/v1/namespaces/shop", Serving::Plain).await.is_ok());
    let refusal = permit(&test, ADMIN, "DELETE /api/v1/namespaces/keelward-system", Serving::Plain).await;
    assert!(matches!(refusal, Err(Error::Refused(why)) if why.contains("Keelward manages")));
}

#[test]
fn a_lock_stops_an_operation_that_has_already_begun() {
    let test = authority();
    let begun = test.operation(READER);
    assert!(ListTokens::permit(&begun, &test.state(), None).is_ok());
    test.change(&test.operation(ADMIN), |draft| draft.lock(&READER.parse()?, "left")).unwrap();
    assert!(
        matches!(ListTokens::permit(&begun, &test.state(), None), Err(Error::Refused(why)) if why.contains("locked"))
    );
}

#[test]
fn tokens_are_ones_own_unless_the_policy_says_more() {
    let test = authority();
    let holder = |who| ListTokens::permit(&test.operation(who), &test.state(), None).unwrap().holder.clone();
    assert_eq!([holder(STRANGER), holder(ADMIN)], [Some(STRANGER.parse().unwrap()), None]);
    let may_issue =
        |who| IssueToken::for_api(&test.operation(who), &test.state(), &READER.parse().unwrap(), None).is_ok();
    assert_eq!([READER, ADMIN, STRANGER].map(may_issue), [true, true, false]);
}

#[tokio::test]
async fn a_job_has_only_its_own_rules_and_a_caller_has_none_of_them() {
    let test = authority();
    let state = test.state();
    let host = test.actors.host.operation("test");
    let projector = test.actors.projector.operation("test");
    assert!(BackUp::permit(&host, &state).await.is_ok());
    assert!(BackUp::permit(&projector, &state).await.is_err());
    assert!(BackUp::permit(&test.operation(ADMIN), &state).await.is_err());

    let prod = "prod".parse().unwrap();
    let may_sync = |operation| ProjectorWrite::decide(operation, &state, &prod, ProjectorTask::SyncRbac).is_ok();
    assert_eq!([&projector, &host, &test.operation(ADMIN)].map(may_sync), [true, false, false]);
    assert!(ReadAudit::permit(&host, &state).is_err());
}

#[test]
fn a_task_of_the_projector_covers_only_its_own_writes() {
    let covers = |task, line| {
        ProjectorWrite { cluster: "prod".parse().unwrap(), task }.covers(request(line).attributes().unwrap())
    };
    let role = "PUT /apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/keelward:x";
    let own_token = "POST /api/v1/namespaces/keelward-system/serviceaccounts/keelward-gateway/token";
    let other_token = "POST /api/v1/namespaces/kube-system/serviceaccounts/default/token";
    let lines = [role, own_token, other_token];
    assert_eq!(lines.map(|line| covers(ProjectorTask::SyncRbac, line)), [true, false, false]);
    assert_eq!(lines.map(|line| covers(ProjectorTask::RenewTokens, line)), [false, true, false]);
    let namespaces = ["DELETE /api/v1/namespaces/keelward-system", "DELETE /api/v1/namespaces/shop"];
    assert_eq!(namespaces.map(|line| covers(ProjectorTask::Uninstall, line)), [true, false]);
}
