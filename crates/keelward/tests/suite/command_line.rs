//! The policy tools, on files and against a server.

use std::fs;

use crate::kit::*;

fn acme() -> String {
    repository().join("examples/acme.yaml").display().to_string()
}

#[test]
fn each_tool_answers_alike_from_files_and_from_a_server() {
    let server = Server::start("");
    let (admin, cases) = (server.admin(), repository().join("examples/acme.cases.jsonl"));
    admin.run(&format!("apply -f {}", acme())).says("20 changed");
    admin.run(&format!("apply -f {}", acme())).says("0 changed, 20 unchanged");
    let place = "--cluster prod --cluster-label env=prod -n payments --name db";
    let mut transcript = String::new();
    let lines = [
        format!("check k8s/secrets/reveal --as ana@acme.example {place}"),
        format!("check k8s/secrets/reveal --as CY@contractor.example {place}"),
        format!("check k8s/pods/exec --as ana@acme.example {place}"),
        format!("check k8s/pods/raed --as ana@acme.example {place}"),
        r#"check playbook:run --as eve@acme.example --resource playbook/restart -n tenant-a --target '{"type": "config", "tags": {"env": "prod", "tenant": "a"}}'"#.into(),
        format!("who-can k8s/secrets/reveal {place}"),
        "access eve@acme.example".into(),
        "actions k8s/secrets/*".into(),
        "get rolebindings".into(),
        "describe RoleBinding tenant-a-operators -n ops".into(),
        format!("test {}", cases.display()),
    ];
    check_each(lines, |line| {
        let (offline, online) = (Run::keelward(&format!("{line} -f {}", acme())).finish(), admin.run(&line).finish());
        assert_eq!(
            (offline.code, &offline.stdout, &offline.stderr),
            (online.code, &online.stdout, &online.stderr),
            "{line}"
        );
        transcript += &format!(
            "$ {}\n{}{}exit {}\n\n",
            line.replace(repository().to_str().unwrap(), "."),
            offline.stdout,
            offline.stderr,
            offline.code
        );
    });
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, { insta::assert_snapshot!(transcript) });
}

/// For each line of JSON, whether this key is true in it.
fn verdicts(text: &str, key: &str) -> Vec<bool> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| line.replace(' ', "").contains(&format!("\"{key}\":true"))).collect()
}

#[test]
fn a_batch_is_answered_alike_from_files_and_from_a_server() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run(&format!("apply -f {}", acme())).ok();
    let cases = repository().join("examples/acme.cases.jsonl");
    let requests = format!("\u{feff}{}", fs::read_to_string(cases).unwrap().replace('\n', "\r\n\r\n"));
    let answers = Run::keelward(&format!("check --batch -f {}", acme())).stdin(&*requests).ok();
    assert_eq!(admin.run("check --batch").stdin(&*requests).ok(), answers);
    assert_eq!(verdicts(&answers, "allowed"), verdicts(&requests, "expect"));
}

#[test]
fn a_batch_goes_on_after_a_line_that_is_no_request() {
    let server = Server::start("");
    let admin = server.admin();
    let mixed = admin
        .run("check --batch")
        .stdin("nonsense\n{\"action\": \"platform/audit/read\"}\n")
        .fails("1 of the requests");
    assert_eq!(verdicts(&mixed, "allowed"), [false, true]);
}

#[test]
fn strict_lint_refuses_a_warning_in_files_and_on_a_server() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run(&format!("apply -f {}", acme())).ok();
    Run::keelward(&format!("lint --strict -f {}", acme())).refused("this deny can be got around");
    admin.run("lint --strict").refused("this deny can be got around");
}

#[test]
fn strict_lint_passes_a_sound_policy_and_fails_on_an_empty_one() {
    Run::keelward("lint --strict -f -").stdin(short("Team fine {}")).says("0 warnings");
    Run::keelward("lint --strict -f -").stdin("---\n").fails("no objects");
}

#[test]
fn check_refuses_a_name_that_no_namespace_can_have() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run("check k8s/pods/read --cluster prod --cluster-label a=b -n payments").ok();
    admin
        .run("check k8s/pods/read --cluster prod --cluster-label a=b -n Payments")
        .fails("can be no Kubernetes namespace");
}

#[test]
fn a_case_that_fails_is_shown_with_its_line_and_its_reason() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run(&format!("apply -f {}", acme())).ok();
    admin
        .run("test -")
        .stdin("- {as: ana@acme.example, action: platform/audit/read, expect: true, why: hope}")
        .refused("stdin:1: expected allowed (hope)");
}

#[test]
fn a_wrong_policy_changes_nothing_and_is_shown_at_its_line() {
    let server = Server::start("");
    let admin = server.admin();
    admin.file("policy/good.yaml", short("Team good {}"));
    admin.file("policy/.hidden/ignored.yaml", "nonsense");
    let bad = admin.file("policy/more/bad.YML", short("Role bad {rules: [{name: r, actions: [k8s/pods/get]}]}"));
    let apply = || admin.run("apply -f").arg(admin.home.path().join("policy"));
    apply().fails(&format!("--> {bad}:5:"));
    apply().fails("did you mean \"k8s/pods/read\"?");
    assert_eq!(admin.run("get teams").json()["items"], json!([]));
    fs::remove_file(bad).unwrap();
    apply().says("Team good created");
}

#[test]
fn what_get_prints_can_be_applied_and_changes_nothing() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("Team good {}");
    admin.run("apply -f -").stdin(admin.run("get teams -o yaml").ok()).says("0 changed, 1 unchanged");
}

#[test]
fn a_misspelled_kind_gets_a_suggestion() {
    let server = Server::start("");
    let admin = server.admin();
    admin.run("get teams").ok();
    admin.run("get tema").fails("did you mean \"Team\"?");
}

#[test]
fn a_finding_sets_the_exit_status_even_if_nobody_reads_it() {
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let mut lint = std::process::Command::new(env!("CARGO_BIN_EXE_keelward"));
    assert_eq!(lint.args(["lint", "--strict", "-f", &acme()]).stdout(closed).status().unwrap().code(), Some(1));
}

/// Lints this input in a process that may allocate at most 1.5 GB.
fn lint_under_a_memory_cap(input: String) -> Run {
    Run::new("sh", "-c 'ulimit -d 1500000; exec \"$0\" lint -f -'").arg(env!("CARGO_BIN_EXE_keelward")).stdin(input)
}

#[test]
fn a_small_policy_loads_under_a_memory_cap() {
    lint_under_a_memory_cap(short("Team small {}")).ok();
}

#[test]
fn input_that_is_too_large_is_refused_under_a_memory_cap() {
    lint_under_a_memory_cap("#".repeat((64 << 20) + 1)).fails("limit of 64 MiB");
}

#[test]
fn input_that_is_too_deep_is_refused_under_a_memory_cap() {
    lint_under_a_memory_cap("[".repeat(100_000)).fails("limit");
}

#[test]
fn aliases_that_multiply_are_refused_under_a_memory_cap() {
    let mut input = "a0: &a0 x\n".to_owned();
    for level in 1..30 {
        input += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    lint_under_a_memory_cap(input).fails("limit");
}

#[test]
fn the_schema_needs_no_server() {
    assert!(
        serde_json::from_str::<Value>(&Run::keelward("schema").ok()).unwrap()["definitions"]["PlaybookSpec"]
            .is_object()
    );
}

#[test]
fn completions_need_no_server() {
    Run::new("bash", "-n").stdin(Run::keelward("completions bash").says("who-can")).ok();
}

#[test]
fn the_list_of_actions_needs_no_server() {
    Run::keelward("actions").says("k8s/pods/exec");
}

#[test]
fn a_command_that_needs_a_server_says_when_none_is_known() {
    Run::keelward("whoami").fails("no server is known");
}

#[test]
fn waiting_fails_for_a_deny_that_cannot_take_effect() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply("Boundary acme {}\nRole nodes {rules: [{name: r, action: k8s/nodes/read}]}");
    let deny = |name: &str, more: &str| {
        format!("RoleBinding {name} {{deny: true, subjects: {{people: [cy@x.example]}}, {more}}}")
    };
    let cases = [
        ("typo", "role: nodse", "does not exist"),
        ("misplaced", "role: nodes, scope: /acme", "is left out"),
        ("late", "role: nodes, expiresAt: 2001-01-01T00:00:00Z", "it expired at 2001"),
    ];
    check_each(cases, |(name, more, why)| {
        let finished = admin.apply_command(&deny(name, more)).finish();
        let told = finished.stderr.split_once("is not in force:\n").map_or("", |(_, rest)| rest);
        assert!(finished.code == 2 && told.contains(name) && told.contains(why), "{finished:?}");
    });
    admin.apply_command(&deny("typo", "role: nodse")).fails("this is not in force");
    let unwaited = admin.run("apply -f -").stdin(short(&deny("typo", "role: nodse"))).json();
    assert_eq!(column(&unwaited["notInForce"], "/object"), ["RoleBinding default/typo"]);
    admin.apply(&deny("typo", "role: nodes"));
}
