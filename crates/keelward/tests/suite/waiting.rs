//! A request from the asker's side: waiting for it, asking again, extending it, and signing in again for it.

use crate::kit::*;

const OFFER: &str = "AccessPolicy shell {role: keelward-builtin/reader, eligible: {people: [ana@x.example, dee@x.example]}, approvers: {people: [dee@x.example]}, maxDuration: 1h}";

fn id_of(run: Run) -> String {
    run.json()["id"].as_str().unwrap().into()
}

#[test]
fn a_wait_outlasts_a_restart_and_says_who_refused_and_why() {
    let mut server = Server::start("");
    server.admin().apply(OFFER);
    let (ana, dee) = (server.user("ana@x.example"), server.user("dee@x.example"));
    ana.run("request create shell --reason x --wait --timeout 1s").fails("is still pending");
    let mut waiting = ana.run("request create shell --reason x --wait").spawn();
    let id = waiting.prints("keelward request approve ");
    waiting.prints("this is the request that you made at");
    server.restart();
    dee.run(&format!("request deny {id} --reason 'use staging'")).ok();
    assert!(!waiting.ends());
    waiting.prints("is denied by dee@x.example: use staging");
}

#[test]
fn a_request_that_nobody_could_approve_is_refused() {
    let server = Server::start("");
    let admin = server.admin();
    admin.apply(OFFER);
    let (ana, dee) = (server.user("ana@x.example"), server.user("dee@x.example"));
    dee.run("request create shell --reason x")
        .fails("nobody could approve it: the approvers of AccessPolicy default/shell are dee@x.example");
    admin.run("lock dee@x.example").ok();
    ana.run("request create shell --reason x").fails("nobody could approve it");
    admin.run("unlock dee@x.example").ok();
    admin.apply(&OFFER.replace("maxDuration", "approvals: 2, maxDuration"));
    ana.run("request create shell --reason x").fails("it takes 2 approvals, and only 1 could be given");
    admin.apply(OFFER);
    ana.run("request create shell --reason x").says("who can approve it: dee@x.example");
}

#[test]
fn asking_again_returns_the_open_request_so_one_revocation_ends_the_access() {
    let stack = Stack::shared();
    stack.add_resource_group("again");
    stack.admin.apply("AccessPolicy again {role: keelward-builtin/reader, scope: /acme/again, eligible: {people: [ana@again.example]}, maxDuration: 1h}");
    let ana = stack.server.user("ana@again.example").in_namespace("again");
    let ask = |flags: &str| id_of(ana.run(&format!("request create again --reason x --wait {flags}")));
    let narrow = ask("-n again");
    let wide = ask("");
    assert_ne!(narrow, wide);
    assert_eq!([ask("--duration 5m"), ask("--cluster prod")], [wide.clone(), wide.clone()]);

    ana.run(&format!("request revoke {wide}"))
        .says(&format!("still has AccessPolicy default/again by the request {narrow}"));
    ana.kubectl("get pods").ok();
    ana.run(&format!("request revoke {narrow}")).ok();
    ana.kubectl("get pods").refused("no binding");
}

#[test]
fn a_terminal_is_warned_and_an_extension_keeps_its_shell_open() {
    needs_pods!();
    let stack = Stack::shared();
    stack.add_resource_group("extend");
    stack.pod("extend");
    stack.admin.apply("AccessPolicy extend {role: keelward-builtin/apps-operator, scope: /acme/extend, eligible: {people: [ana@extend.example]}, approvers: {people: [dee@extend.example]}, maxDuration: 1h}");
    let (ana, dee) =
        (stack.server.user("ana@extend.example").in_namespace("extend"), stack.server.user("dee@extend.example"));
    let first = id_of(ana.run("request create extend --reason x --duration 4m"));
    ana.run(&format!("request extend {first}")).fails("is not active");
    dee.run(&format!("request approve {first}")).ok();

    let mut plain = ana.shell();
    let terminals = ["true", "false"].map(|websockets| {
        let terminal =
            ana.on_terminal("kubectl", "exec -it web -- sh").env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", websockets);
        let mut terminal = terminal.spawn();
        terminal.prints(&format!("when your access ends; for more time: keelward request extend {first}"));
        terminal
    });
    dee.run(&format!("request extend {first}")).fails("only ana@extend.example can");
    ana.run(&format!("request extend {first} --duration 1m")).fails("already");
    let second = id_of(ana.run(&format!("request extend {first} --duration 1h")));
    assert_eq!(id_of(ana.run(&format!("request extend {first} --duration 1h"))), second);
    dee.run(&format!("request approve {second}")).says("is active");

    assert_eq!(column(&ana.run("request list").json(), "/state"), ["Active", "Extended"]);
    plain.types("echo $((7 * 8))");
    plain.prints("56");
    assert!(!plain.output().contains("keelward"));
    dee.run(&format!("request revoke {first} --reason done")).says(&format!("request {second} is revoked"));
    assert!(!plain.ends());
    plain.prints(&format!("closed: dee@extend.example revoked your grant {second} (\"done\")"));
    for mut terminal in terminals {
        assert!(!terminal.ends());
        assert_eq!(terminal.output().matches("this shell closes at").count(), 1);
    }
}

#[test]
fn revoking_a_grant_withdraws_the_extension_that_waits() {
    let server = Server::start("");
    server.admin().apply(OFFER);
    let (ana, dee) = (server.user("ana@x.example"), server.user("dee@x.example"));
    let grant = id_of(ana.run("request create shell --reason x --duration 5m"));
    dee.run(&format!("request approve {grant}")).ok();
    let extension = id_of(ana.run(&format!("request extend {grant} --duration 1h")));
    dee.run(&format!("request revoke {grant}")).ok();
    dee.run(&format!("request approve {extension}")).refused("the request is revoked");
}

#[test]
fn asking_and_approving_can_take_a_recent_strong_sign_in_which_no_api_token_has() {
    let company = Company::at(Server::start(""), "5m");
    let admin = company.server.admin();
    let requiring =
        |sign_in: &str| admin.apply(&OFFER.replace("maxDuration", &format!("signIn: {sign_in}, maxDuration")));
    requiring("{maxAge: 10m, acr: mfa}");
    let (ana, dee) = (company.log_in("ana", json!([])), company.log_in("dee", json!([])));
    let ask = "request create shell --reason x";
    let sign_in_again = |user: &User, login: &str| {
        let mut command = user.run("login --no-browser --fresh --acr mfa").spawn();
        company.finish_sign_in(&mut command, login);
        assert!(command.ends());
    };
    ana.run(ask).refused("To sign in again: keelward login --fresh --acr mfa");
    // The provider has no second factor for her, and says so.
    sign_in_again(&ana, "ana");
    ana.run(ask).refused("yours is of the strength \"password\"");
    for login in ["ana", "dee"] {
        company.hire(login, json!({"groups": [], "mfa": true}));
    }
    sign_in_again(&ana, "ana");
    let api_token = |user: &User| company.server.with_token(&user.run("token create").ok());
    api_token(&ana).run(ask).refused("this token does not come from one");
    let approve = format!("request approve {}", id_of(ana.run(ask)));

    dee.run(&approve).refused("takes a sign-in of the strength mfa within the last 10m");
    let mut on_terminal = dee.on_terminal(env!("CARGO_BIN_EXE_keelward"), &approve).spawn();
    company.finish_sign_in(&mut on_terminal, "dee");
    assert!(on_terminal.ends());
    on_terminal.prints("is active");

    requiring("{maxAge: 1s}");
    let extend = format!("{} --duration 1h", approve.replace("approve", "extend"));
    let asked_at = jiff::Timestamp::now();
    eventually("her sign-in is too old", || asked_at.duration_until(jiff::Timestamp::now()).as_secs() > 1);
    ana.run(&extend).refused("within the last 1s, and yours was at");
    requiring("{maxAge: 10m}");
    ana.run(&extend).says("0 of 1 approvals");
}
