//! A deny with `closeIndirectRoutes`, when its admission policy or Keelward itself is not there.

use crate::{
    kit::*,
    seals::{deny, stack, try_pod},
};

const FROM_DB: &str = "envFrom: [{secretRef: {name: db}}]";
const POLICIES: &str = "validatingadmissionpolicies";

fn policy_name(stack: &Stack) -> String {
    stack.kubectl(&format!("get {POLICIES} -o jsonpath={{.items[*].metadata.name}}")).ok()
}

fn stop_projector_writing_policies(stack: &Stack) {
    let mut ceiling = stack.kubectl("get clusterrole keelward-projector").json();
    for rule in ceiling["rules"].as_array_mut().unwrap() {
        if rule["apiGroups"] == json!(["admissionregistration.k8s.io"]) {
            rule["verbs"] = json!(["get", "list", "watch"]);
        }
    }
    stack.kubectl("replace -f -").stdin(ceiling.to_string()).ok();
}

#[test]
fn a_policy_that_cannot_be_brought_up_to_date_shows_in_the_status() {
    let stack = stack(Size::ControlPlane, true);
    stop_projector_writing_policies(&stack);
    stack.kubectl("-n dev create role deployer --verb create --resource pods").ok();
    eventually("the status says so", || {
        stack.admin.run("cluster status prod").ok().contains("cannot be kept up to date")
    });
    stack.admin.install("apply prod", &stack.cluster).finish();
    eventually("it is mended", || stack.admin.cluster_state("prod") == "InSync");
    stack.kubectl(&format!("get {POLICIES} -o yaml")).says("dev/deployer");
}

#[test]
fn without_its_admission_policy_the_gateway_refuses_and_the_status_says_what_to_run() {
    let stack = stack(Size::Controllers, true);
    let (name, cy, ana) = (policy_name(&stack), stack.server.user("cy@x.example"), stack.server.user("ana@x.example"));
    let ordinary_pod = |user: &User| try_pod(&|line| user.kubectl(line), "pay", "", "");
    stack.admin.kubectl(&format!("delete {POLICIES} {name}")).refused("Keelward manages");
    stack.admin.kubectl(&format!("delete --raw /apis/admissionregistration.k8s.io/v1/{POLICIES}")).refused("by name");

    // The projector undoes a change at once.
    stack.kubectl(&format!("delete {POLICIES} {name}")).ok();
    try_pod(&|line| cy.kubectl(line), "pay", "", FROM_DB).refused("names the Secret");
    ordinary_pod(&cy).ok();

    let harms = [
        (format!("delete validatingadmissionpolicybindings {name}"), "is missing"),
        (
            format!(
                r#"patch {POLICIES} {name} -p 'spec: {{matchConditions: [{{name: never, expression: "false"}}]}}'"#
            ),
            "was altered",
        ),
        (
            format!(
                "patch validatingadmissionpolicybindings {name} --type merge -p 'spec: {{validationActions: [Warn]}}'"
            ),
            "was altered",
        ),
    ];
    for (harm, fault) in harms {
        stop_projector_writing_policies(&stack);
        stack.kubectl(&harm).ok();

        ordinary_pod(&cy).refused(&format!("whose admission policy in prod {fault}"));
        ordinary_pod(&ana).ok();
        cy.kubectl("-n pay get pods").ok();
        let status =
            stack.admin.run("cluster status prod").says("the admission policy for RoleBinding default/no-secrets");
        assert!(status.contains("keelward cluster apply prod --kubeconfig"), "{status}");
        stack.admin.run("cluster verify prod").refused(&format!("ValidatingAdmissionPolicy {name} {fault}"));
        assert!(cy.error_of(r#"mutation { directToken(cluster: "prod") { token } }"#).contains("has not confirmed"));

        stack.admin.install("apply prod", &stack.cluster).finish();
        eventually("it is mended", || stack.admin.cluster_state("prod") == "InSync");
        ordinary_pod(&cy).ok();
    }

    stack.admin.apply(&deny(false));
    try_pod(&|line| cy.kubectl(line), "pay", "", FROM_DB).ok();
    eventually("the policy is deleted", || policy_name(&stack).is_empty());
    stack.admin.apply(&deny(true));
    stack.admin.run("cluster remove prod").ok();
    assert_eq!(policy_name(&stack), "");
}

#[test]
fn it_holds_while_keelward_is_down_even_for_an_account_that_is_bound_meanwhile() {
    let mut stack = stack(Size::Controllers, true);
    stack.kubectl("-n pay create serviceaccount late").ok();
    let cy = stack.server.user("cy@x.example");
    let directly = cy.kubectl_with_kubeconfig("--direct --embed-token");
    let as_late = || try_pod(&directly, "pay", "serviceAccountName: late", "");
    eventually("the cluster knows Cy", || as_late().succeeds());

    stack.server.process.kill();
    try_pod(&directly, "pay", "", FROM_DB).refused("cy@x.example is denied that by RoleBinding default/no-secrets");
    stack.kubectl("-n pay create rolebinding late --clusterrole edit --serviceaccount pay:late").ok();
    eventually("the account is refused", || !as_late().succeeds());
    as_late().refused("the ServiceAccount \"late\"");
    try_pod(&directly, "pay", "", "").ok();
    try_pod(&|line| stack.kubectl(line), "pay", "", FROM_DB).ok();
}

#[test]
fn a_team_of_thousands_is_sealed_name_by_name() {
    let stack = stack(Size::Controllers, true);
    // The API server has just restarted, and refuses the projector until it has read its RBAC.
    eventually("the projector is back", || stack.admin.cluster_state("prod") == "InSync");
    let members: Vec<String> = (0..6000).map(|number| format!("person-{number:04}@contractors.example")).collect();
    stack.admin.apply(&format!("Team contractors {{members: [{}]}}", members.join(", ")));
    stack.kubectl("create clusterrolebinding all --clusterrole edit --group system:authenticated").ok();
    let conditions = stack.kubectl(&format!("get {POLICIES} -o jsonpath={{..matchConditions[*].name}}")).ok();
    assert!(conditions.contains("who-3"), "{conditions}");

    let mut cases: Vec<(String, bool)> =
        [0, 1499, 1500, 1501, 2999, 5999].map(|number| (members[number].clone(), true)).into();
    cases.extend(["a@x.example", "person-3000@x.example", "z@x.example"].map(|who| (who.to_owned(), false)));
    check_each(cases, |(who, is_sealed)| {
        let outcome = try_pod(&|line| stack.kubectl(&format!("--as oidc:{who} {line}")), "pay", "", FROM_DB).finish();
        assert_eq!(
            (outcome.stderr.contains("names the Secret"), outcome.code == 0),
            (is_sealed, !is_sealed),
            "{outcome:?}"
        );
    });
}

#[test]
fn a_shell_that_was_opened_before_the_routes_were_closed_is_cut() {
    needs_pods!();
    let stack = stack(Size::Node, false);
    stack.pod("pay");
    let cy = stack.server.user("cy@x.example").in_namespace("pay");
    let mut shell = cy.shell();
    stack.admin.apply(&deny(true));
    shell.ends();
    let mut again = cy.shell();
    stack.admin.apply("Role unrelated {rules: [{name: r, action: k8s/pods/read}]}\nRoleBinding unrelated {role: unrelated, scope: /acme/pay, subjects: {teams: [contractors]}}");
    again.types("echo $((7 * 8))");
    again.prints("56");
}
