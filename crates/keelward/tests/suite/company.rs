//! `examples/company.yaml` and the starter repository, as the platform team and a developer meet them.

use std::fs;

use keelward_lab::Provider;

use crate::kit::*;

fn example() -> String {
    fs::read_to_string(repository().join("examples/company.yaml")).unwrap()
}

#[test]
fn the_company_fits_in_120_lines_is_clean_and_takes_a_team_in_one() {
    let text = example();
    assert!(text.lines().count() <= 120, "it has {} lines", text.lines().count());
    let count = |text: &str, kind: &str| {
        Run::keelward("lint --strict -f -").stdin(text).ok();
        Run::keelward(&format!("get {kind} -f -")).stdin(text).json()["items"].as_array().unwrap().len()
    };
    assert_eq!(count(&text, "resourcegroups"), 60);
    let one_more = text.replace("  entries:\n", "  entries:\n    - {name: games, lead: ivy@acme.example}\n");
    assert_eq!(count(&one_more, "resourcegroups"), 62);

    let expanded = Run::keelward("expand -f -").stdin(text.as_str()).ok();
    assert!(!expanded.contains("Template") && !expanded.contains("$("), "{expanded}");
    assert_eq!(count(&expanded, "rolebindings"), count(&text, "rolebindings"));
}

#[test]
fn a_developer_of_the_company_signs_in_is_refused_waits_for_approval_and_gets_a_shell() {
    needs_pods!();
    let Stack { server, cluster, admin, agent: _agent } = Stack::own(Size::Node);
    let (provider, slack) = (Provider::start(&format!("{}/auth/callback", server.url)), Mock::start());
    let policy =
        example().replace("https://sso.acme.example", provider.issuer()).replace("https://slack.com", &slack.url);
    let company = Company { server, provider };
    create(&cluster, ["payments", "search"].map(|name| namespace(name, json!({}))));
    admin.run("apply --wait -f -").stdin(policy).env("SSO_SECRET", "lab-secret").env("SLACK_TOKEN", "xoxb-lab").ok();
    let status = admin.run("cluster status prod").says("InSync");
    assert!(status.lines().count() <= 10, "{status}");
    admin.run("cluster status prod --all").says("default/payments-reads-production: data actions");
    start_pod(&cluster, "payments");

    let sign_in = |login: &str, groups: Value| {
        company.hire(login, json!({"email": format!("{login}@acme.example"), "groups": groups}));
        let user = company.server.with_token("");
        let mut command = user.run("login --no-browser --merge").spawn();
        company.finish_sign_in(&mut command, login);
        assert!(command.ends(), "{}", command.output());
        user
    };
    let (ana, lead) = (sign_in("ana", json!(["eng-payments", "eng-admins"])), sign_in("dee", json!([])));
    let kubectl = |user: &User, line: &str| user.kubectl(line).env("KUBECONFIG", user.home.path().join(".kube/config"));
    assert_eq!(ana.run("whoami").json()["isAdmin"], false);
    kubectl(&ana, "get pods").says("web");
    kubectl(&ana, "get pods -n search").refused("Your namespaces in this cluster: payments");
    kubectl(&ana, "exec web -- true").refused("keelward request create payments-production");

    let mut waiting = ana.run("request create payments-production --reason 'stuck payouts' --wait").spawn();
    waiting.prints("who can approve it: dee@acme.example");
    let id = waiting.prints("keelward request approve ");
    kubectl(&ana, "exec web -- true").refused(&format!("Your request {id} for it is waiting for approval"));
    let posted = slack.wait_for_request(&id);
    let text = posted.body["text"].as_str().unwrap();
    assert_eq!(
        (&posted.body["channel"], &posted.headers["authorization"]),
        (&json!("#payments"), &"Bearer xoxb-lab".parse().unwrap())
    );
    assert!(text.contains("keelward-builtin/editor in /production/payments-production"), "{text}");
    assert!(text.ends_with(&format!("{}/requests?id={id}", ana.url)), "{text}");

    assert!(waiting.is_running());
    lead.run(&format!("request approve {id}")).says("is active");
    assert!(waiting.ends(), "{}", waiting.output());
    kubectl(&ana, "exec web -- cat /tmp/index.html").says("hello");
    ana.run("check k8s/pods/exec --cluster prod -n payments").says("from Template default/teams, entry payments");

    // A contractor of the same team is warned, and so is whoever approves.
    let cy = sign_in("cy", json!(["eng-payments", "contractors"]));
    let blunted = "no-contractor-secrets denies cy@acme.example k8s/secrets/reveal";
    let asked = cy.run("request create payments-production --reason help -o json").says(blunted);
    let id = serde_json::from_str::<Value>(&asked).unwrap()["id"].as_str().unwrap().to_owned();
    lead.run(&format!("request approve {id}")).says(blunted);
    kubectl(&cy, "get secrets -o yaml").refused("is denied k8s/secrets/reveal");

    slack.wait_for_request(&id);
    assert_eq!(slack.received("").len(), 2);
    let refused = column(&admin.audit("--outcome refused"), "/principal");
    assert!(refused.iter().all(|who| !who.starts_with("notification:")), "{refused:?}");
}

#[test]
fn init_writes_a_repository_whose_workflow_passes_and_replaces_nothing() {
    let server = Server::start("");
    let admin = server.admin();
    let folder = admin.home.path().join("policy-repository");
    admin.run("init").arg(&folder).says("policy/teams.yaml");
    fs::remove_file(folder.join("README.md")).unwrap();
    admin.run("init").arg(&folder).fails("nothing was written");
    assert!(!folder.join("README.md").exists());

    let in_folder = |user: &User, line: &str| {
        let line = line.replace(" policy/", &format!(" {}/policy/", folder.display()));
        let run = user.run(&line.replace(" tests/", &format!(" {}/tests/", folder.display())));
        run.env("SSO_SECRET", "one").env("SLACK_TOKEN", "two").ok()
    };
    in_folder(&admin, "apply -f policy/ --set main");
    let workflow = fs::read_to_string(folder.join(".github/workflows/policy.yaml")).unwrap();
    let steps: Vec<&str> =
        workflow.lines().filter_map(|line| line.split_once("run: keelward ")?.1.split(" >>").next()).collect();
    assert_eq!(steps.len(), 4);
    for step in steps {
        let who = if step.starts_with("apply") { "service:policy-apply" } else { "service:policy-review" };
        in_folder(&server.user(who), step);
    }
}
