//! Tests of who may ask what, and of what a question is completed with.

use keelward_authority::{Error, Result, actions::InstallPurpose, testing::cluster};
use keelward_policy::{Question, syntax::Principal};
use serde_json::{Value, json};

use super::{access, check, who_can};
use crate::testing::TestControl;

const ADMIN: &str = "root@acme.example";
const ANA: &str = "ana@acme.example";

/// Ana reads in the clusters that are labelled `env=dev`.
const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [root@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: payments}
spec: {members: [ana@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Boundary
metadata: {name: dev}
spec: {description: Development clusters}
---
apiVersion: keelward.dev/v1
kind: ResourceGroup
metadata: {name: payments}
spec: {boundary: dev, clusterSelector: env=dev, namespaces: [payments]}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: readers}
spec:
  role: keelward-builtin/reader
  scope: /dev/payments
  subjects: {teams: [payments]}
";

/// A control plane with one cluster, `lab`, which is labelled `env=dev`.
async fn start() -> TestControl {
    let test = TestControl::new(POLICY).await;
    let admin = test.operation(ADMIN);
    let purpose = InstallPurpose::Register([("env".into(), "dev".into())].into());
    let credentials = Value::from("unused credentials");
    let ledger = test.control.ledger();
    ledger.change(&admin, |draft| draft.connect_cluster(&purpose, cluster("lab"), credentials.clone())).await.unwrap();
    test
}

/// Whether someone may read the pods of `payments` in a cluster, which is given the label `env` if there is one.
fn reads_pods(who: &str, cluster: &str, env: Option<&str>) -> Result<Question> {
    let mut resource = json!({"type": "kubernetes", "cluster": cluster, "namespace": "payments"});
    if let Some(env) = env {
        resource["clusterLabels"] = json!({"env": env});
    }
    let question = json!({"as": who, "action": "k8s/pods/read", "resource": resource});
    serde_json::from_value(question).map_err(Error::bad_input)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_has_its_registered_labels_unless_the_question_gives_others() {
    let test = start().await;
    let questions = vec![
        reads_pods(ANA, "lab", None),
        reads_pods(ANA, "lab", Some("prod")),
        reads_pods(ANA, "unregistered", None),
        reads_pods(ANA, "unregistered", Some("dev")),
    ];

    let answers = check(&test.control, &test.operation(ANA), questions).await.unwrap();

    assert!(answers[0].as_ref().unwrap().answer.allowed);
    assert!(!answers[1].as_ref().unwrap().answer.allowed);
    assert!(matches!(&answers[2], Err(Error::BadInput(why)) if why.contains("give its labels")));
    assert!(answers[3].as_ref().unwrap().answer.allowed);
}

#[tokio::test(flavor = "multi_thread")]
async fn asking_about_someone_else_takes_the_right_to_review() {
    let test = start().await;
    let ana = test.operation(ANA);
    let admin = test.operation(ADMIN);

    let about_both = vec![reads_pods(ANA, "lab", None), reads_pods(ADMIN, "lab", None)];
    assert!(matches!(check(&test.control, &ana, about_both.clone()).await, Err(Error::Refused(_))));
    assert_eq!(check(&test.control, &admin, about_both).await.unwrap().len(), 2);

    let question = reads_pods(ANA, "lab", None).unwrap();
    assert!(matches!(who_can(&test.control, &ana, question.clone(), None).await, Err(Error::Refused(_))));
    let holders = who_can(&test.control, &admin, question, None).await.unwrap();
    assert!(holders.iter().any(|holder| holder.answer.principal == ANA));

    let admin_id: Principal = ADMIN.parse().unwrap();
    assert!(matches!(access(&test.control, &ana, Some(&admin_id)), Err(Error::Refused(_))));
    assert_eq!(access(&test.control, &ana, None).unwrap().principal.as_str(), ANA);
}
