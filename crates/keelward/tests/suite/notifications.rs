//! Notifications: each event, told only with the rights to, and not lost.

use std::collections::BTreeSet;

use crate::{
    automation::{connection, may, named},
    kit::*,
};

const OFFER: &str = "AccessPolicy shell {role: keelward-builtin/reader, eligible: {people: [ana@x.example]}, approvers: {people: [dee@x.example]}, maxDuration: 6s}\n";

#[test]
fn a_request_reaches_a_chat_webhook_as_text_if_the_notification_may_read_it() {
    let (server, chat) = (Server::start(""), Mock::start());
    let (admin, ana, dee) = (server.admin(), server.user("ana@x.example"), server.user("dee@x.example"));
    admin.apply(&(connection("chat", &chat.url, "secretPath: /services/planted") + OFFER + "Notification chat {connection: chat, format: slack, events: [accessRequested, accessApproved, accessEnding, accessEnded]}"));
    let ask =
        |reason: &str| ana.run("request create shell --reason").arg(reason).json()["id"].as_str().unwrap().to_owned();
    let refusals = || column(&admin.audit("--principal notification:default/chat --outcome refused"), "/action");
    for (right, action) in
        [("platform/accessPolicy/read", "platform/accessPolicy/read"), ("connection:use", "platform/connection/use")]
    {
        ana.run(&format!("request revoke {}", ask("too early"))).ok();
        eventually("its refusal", || refusals().last().is_some_and(|last| last == action));
        admin.apply(&may(&named("notifications", "chat"), right));
    }
    let id = ask("<!channel> & help");
    let told = chat.wait_for_request("help");
    assert_eq!(told.line, "POST /services/planted");
    assert_eq!(
        told.body["text"],
        format!(
            "ana@x.example asks for default/shell (keelward-builtin/reader in /) for 6s: &lt;!channel&gt; &amp; help. To approve: keelward request approve {id}, or open {}/requests?id={id}",
            ana.url
        )
    );
    dee.run(&format!("request approve {id}")).ok();
    check_each(["approved by dee@x.example", "loses default/shell at", "no longer has"], |words| {
        chat.wait_for_request(words);
    });
    assert_eq!(chat.received("").len(), 4);
}

#[test]
fn a_filtered_notification_is_told_only_of_its_own_requests_until_slack_has_posted_them() {
    let (stack, chat) = (Stack::own(Size::ControlPlane), Mock::start());
    let offer = |name: &str| {
        format!(
            "AccessPolicy {name} {{role: keelward-builtin/reader, scope: /acme/{name}, eligible: {{people: [ana@x.example]}}, maxDuration: 1h}}\n"
        )
    };
    let channel = |name: &str, filter: &str| {
        format!(
            "Notification {name} {{connection: chat, format: slack, channel: {name}, events: [accessRequested], {filter}}}\n"
        )
    };
    stack.admin.apply(
        &[
            connection("chat", &chat.url, ""),
            may("notifications: [{name: \"*\"}]", "read, connection:use"),
            "ResourceGroup pay {boundary: acme, namespaces: [pay]}\n".into(),
            "ResourceGroup lab {boundary: acme, namespaces: [lab], clusters: [dev]}\n".into(),
            offer("pay"),
            offer("lab"),
            channel("by-policy", "accessPolicies: [lab]"),
            channel("by-path", "scope: /acme/pay"),
            channel("by-boundary", "scope: /acme"),
            channel("by-cluster", "clusters: [pro*]"),
            channel("by-both", "clusters: [prod], scope: /acme/lab"),
        ]
        .concat(),
    );
    stack
        .admin
        .apply_command("Notification lost {connection: chat, events: [locked], scope: /acme}")
        .fails("nothing that the Notification's filters go by");

    let ana = stack.server.user("ana@x.example");
    chat.answer("/", 200, &[], r#"{"ok": false, "error": "not_in_channel"}"#);
    ana.run("request create lab --reason first").ok();
    eventually("a second attempt", || chat.received("by-policy").len() >= 2);
    chat.answer("/", 200, &[], r#"{"ok": true}"#);
    ana.run("request create pay --reason second --cluster prod").ok();
    eventually("three messages", || chat.received("/acme/pay, cluster prod) for 1h: second").len() == 3);
    let channels = |reason: &str| {
        let told =
            chat.received(reason).into_iter().map(|request| request.body["channel"].as_str().unwrap().to_owned());
        told.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    assert_eq!(channels("second"), ["by-boundary", "by-cluster", "by-path"]);
    assert_eq!(channels("first"), ["by-boundary", "by-policy"]);
}

#[test]
fn a_delivery_is_retried_across_a_restart_and_then_not_again() {
    let (mut server, hook) = (Server::start(""), Mock::start());
    let admin = server.admin();
    admin.run("lock earlier@x.example").ok();
    hook.answer("/", 503, &[], "");
    admin.apply(
        &(connection("hook", &hook.url, "")
            + &may(&named("notifications", "all"), "read, connection:use")
            + "Notification all {connection: hook, events: [locked]}"),
    );
    admin.run("lock ana@x.example").ok();
    eventually("a second attempt", || hook.received("ana@x.example").len() >= 2);
    server.process.kill();
    hook.answer("/", 200, &[], "");
    let failed = hook.received("").len();
    server.restart();
    eventually("the delivery", || hook.received("").len() > failed);
    admin.run("lock ben@x.example").ok();
    hook.wait_for_request("ben@x.example");
    server.process.signal("TERM");
    assert!(server.process.ends());
    server.restart();
    admin.run("lock cy@x.example").ok();
    assert_eq!(hook.wait_for_request("cy@x.example").body["type"], "locked");
    assert_eq!((hook.received("ana@x.example").len(), hook.received("earlier").len()), (failed + 1, 0));
}

#[test]
fn failures_and_an_outgrown_ceiling_are_told_and_can_run_a_playbook_without_looping() {
    let (stack, hook) = (Stack::own(Size::ControlPlane), Mock::start());
    let admin = &stack.admin;
    hook.answer("/broken", 500, &[], "");
    admin.apply_command(&(connection("hook", &hook.url, "")
        + &may("notifications: [{name: \"*\"}], playbooks: [{name: \"*\"}], canaries: [{name: \"*\"}]", "read, connection:use")
        + r#"Notification tell {connection: hook, events: [runFailed, checkFailed, ceilingOutgrown], message: "{{ event.type }}!"}
        Notification mend {playbook: {name: mend, parameters: {why: "{{ event.details.playbook }}"}}, events: [runFailed]}
        Playbook fail {steps: [{name: s, http: {connection: hook, path: broken}}]}
        Playbook mend {parameters: [{name: why}], steps: [{name: s, http: {connection: hook, path: broken, body: "mending {{ params.why }}"}}]}
        Canary probe {connection: hook, path: broken, interval: 1s}
        Action widgets {action: k8s/widgets.apps/read, namespaced: true, rules: [{apiGroups: [apps], resources: [widgets], verbs: [get]}]}"#)).fails("over the ceiling");
    admin.run("playbook run fail --wait").refused("answered 500");
    check_each(["runFailed!", "checkFailed!", "ceilingOutgrown!"], |words| {
        hook.wait_for_request(words);
    });
    eventually("its refusal", || {
        column(&admin.audit("--principal notification:default/mend --outcome refused"), "/action")
            == ["platform/playbook/run"]
    });

    admin.apply(&may(&named("notifications", "mend"), "playbook:run"));
    admin.run("playbook run fail --wait").refused("answered 500");
    hook.wait_for_request("mending default/fail");
    eventually("the failure of the mending is told too, and the canary has probed again", || {
        hook.received("runFailed!").len() == 3 && hook.received("GET /broken").len() > 6
    });
    assert_eq!((hook.received("mending").len(), hook.received("checkFailed!").len()), (1, 1));
}
