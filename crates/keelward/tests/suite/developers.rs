//! A developer's kubeconfig: merging it, and what kubectl does when they are signed out.

use std::{fs, os::unix::fs::symlink};

use crate::kit::*;

#[test]
fn a_signed_out_kubectl_signs_in_on_a_terminal_and_elsewhere_is_told_once() {
    let Stack { server, cluster: _cluster, admin, agent: _agent } = Stack::own(Size::ControlPlane);
    let company = Company::at(server, "5m");
    admin.apply("RoleBinding devs {role: keelward-builtin/platform-reader, subjects: {teams: [devs]}}");
    let ana = company.log_in("ana", json!(["devs"]));
    let kubeconfig = ana.file("printed", ana.run("kubeconfig").ok());
    ana.run("logout").ok();

    let without_terminal = ana.kubectl("get namespace default").env("KUBECONFIG", &kubeconfig).finish();
    assert_eq!(without_terminal.code, 1);
    assert_eq!(without_terminal.stderr.matches("run: keelward login").count(), 1, "{}", without_terminal.stderr);

    let mut on_terminal = ana.on_terminal("kubectl", "get namespace default").env("KUBECONFIG", &kubeconfig).spawn();
    company.finish_sign_in(&mut on_terminal, "ana");
    assert!(on_terminal.ends());
    on_terminal.prints("Active");
    assert_eq!(on_terminal.output().matches("Sign in at").count(), 1);
}

#[test]
fn someone_with_nowhere_to_work_is_told_so_and_what_they_may_ask_for() {
    let stack = Stack::shared();
    stack.add_resource_group("nowhere");
    let ana = stack.server.user("ana@nowhere.example");
    let login = || ana.run(&format!("login --token-file {}", ana.file("token", &ana.token)));
    let nothing = "ana@nowhere.example has no right in any cluster, and nothing to ask for";
    login().says(nothing);
    ana.run("kubeconfig").refused(nothing);

    stack.admin.apply("AccessPolicy nowhere {role: keelward-builtin/reader, scope: /acme/nowhere, eligible: {people: [ana@nowhere.example]}, maxDuration: 1h}");
    eventually("the offer's namespace is known", || ana.run("kubeconfig").ok().contains("namespace: nowhere"));
    login().says("holds no namespace yet, and may ask for:\n  keelward request create default/nowhere");
}

#[test]
fn merging_leaves_the_rest_of_a_kubeconfig_as_it_was() {
    let stack = Stack::shared();
    stack.add_resource_group("merge");
    let editor = stack.user_with_role("editor", "merge");
    eventually("their namespace is known", || editor.run("kubeconfig").ok().contains("namespace: merge"));
    let theirs = "\u{feff}# The only copy.\r\napiVersion: v1\r\nkind: Config\r\ncurrent-context: prod\r\nfuture-field: {a: 1}\r\n\
        contexts: [{name: prod, context: {cluster: prod, user: prod}}]\r\n\
        clusters: [{name: prod, cluster: {server: 'https://127.0.0.1:9'}}]\r\nusers: [{name: prod, user: {token: '0123'}}]\r\n";
    let real = editor.file("dotfiles/kubeconfig", theirs);
    let link = editor.home.path().join("link");
    symlink(&real, &link).unwrap();
    let merge = || editor.run("kubeconfig --merge").env("KUBECONFIG", &link);
    let kubectl = |line: &str| editor.kubectl(line).env("KUBECONFIG", &link);
    let before = kubectl("config view --raw --minify").json();

    merge().says("kubectl config use-context keelward-prod");
    assert_eq!(kubectl("config view --raw --minify").json(), before);
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().contains("future-field"));
    assert!(fs::read_to_string(format!("{real}.before-keelward")).unwrap().contains("# The only copy."));
    kubectl("--context keelward-prod create configmap x").ok();
    editor.kubectl("get configmap x").ok();

    kubectl("config set-context keelward-prod --namespace chosen").ok();
    merge().ok();
    let contexts = kubectl("config view").json()["contexts"].take();
    assert_eq!(column(&contexts, "/name"), ["keelward-prod", "prod"]);
    assert_eq!(contexts[0]["context"]["namespace"], "chosen");

    check_each(["users: [{token: s3cret", "just some text", "kind: Pod", "contexts: 3"], |broken| {
        fs::write(&real, broken).unwrap();
        let refused = merge().finish();
        assert!(
            refused.code == 2 && refused.stderr.contains("nothing was merged") && !refused.stderr.contains("s3cret"),
            "{refused:?}"
        );
        assert_eq!(fs::read_to_string(&real).unwrap(), broken);
    });
}
