//! Recorded shells: what is kept of them, who may see it, and the ways around them that are closed.

use crate::{direct::configure, kit::*};

/// kubectl speaks SPDY when this is false.
const OVER_WEBSOCKET: &str = "KUBECTL_REMOTE_COMMAND_WEBSOCKETS";

/// A resource group of the shared stack in which shells are recorded, with a pod and someone who may use it.
fn recorded_group(stack: &Stack, name: &str) -> User {
    stack.add_resource_group(name);
    stack.pod(name);
    stack.admin.apply(&format!("RecordingPolicy {name} {{clusterSelector: env=prod, scope: /acme/{name}}}"));
    stack.user_with_role("contributor", name)
}

/// The header of a recording's asciicast, and the text of its events of each of these codes.
fn exported<const COUNT: usize>(reader: &User, recording: &Value, codes: [&str; COUNT]) -> (Value, [String; COUNT]) {
    let cast = reader.run(&format!("recordings export {}", recording["id"])).ok();
    let mut lines: Vec<Value> = cast.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let header = lines.remove(0);
    assert!(lines.is_sorted_by_key(|event| event[0].as_f64().unwrap()), "{cast}");
    let text_of =
        |code| lines.iter().filter(|event| event[1] == code).map(|event| event[2].as_str().unwrap()).collect();
    (header, codes.map(text_of))
}

#[test]
fn a_terminal_is_told_and_recorded_without_its_input_on_both_protocols() {
    needs_pods!();
    let stack = Stack::shared();
    let ana = recorded_group(&stack, "tty");
    let steps = [
        ("# ", "stty -echo; echo ready-$((1 + 1)); read password; stty echo; echo read-$((1 + 1))\n"),
        ("ready-2", "hunter2\n"),
        ("read-2", "resize"),
        ("read-2", "until stty size | grep -q 43; do sleep 0.1; done; echo answer-$((6 * 7)); exit 3\n"),
    ];
    for over_websocket in ["true", "false"] {
        let drawn = ana
            .kubectl_on_terminal("exec -it web -- sh", &steps)
            .env(OVER_WEBSOCKET, over_websocket)
            .exits(3, "answer-42");
        let recording = stack.admin.recording("-n tty", "complete");
        let id = recording["id"].as_str().unwrap();
        assert!(drawn.starts_with(&format!("keelward: this session is recorded as {id}\r\n")), "{drawn:?}");
        assert_eq!((&recording["exitStatus"], &recording["container"]), (&json!(3), &json!("web")));

        let (header, [output, input, sizes]) = exported(&stack.admin, &recording, ["o", "i", "r"]);
        assert_eq!((&header["width"], &header["height"], &*input), (&json!(100), &json!(30), ""));
        assert!(sizes.ends_with("132x43") && drawn.contains(&output) && !output.contains("hunter2"), "{output:?}");

        let cast = ana.file("shell.cast", stack.admin.run(&format!("recordings export {id}")).ok());
        Run::new("asciinema", "play --speed 100").arg(cast).home(&ana.home).says("answer-42");
        stack.admin.run(&format!("recordings play {id} --speed 100")).says("answer-42\r\n[exit status 3]");
    }
    assert_eq!(column(&stack.admin.run("recordings search ANSWER-42 -n tty").json(), "/line"), ["answer-42"; 2]);
    stack.admin.run("recordings search hunter2 -n tty").says("no recording has that text");
}

#[test]
fn without_a_terminal_input_is_kept_output_is_unchanged_and_a_copy_leaves_a_hash() {
    needs_pods!();
    let stack = Stack::shared();
    let ana = recorded_group(&stack, "pipes");
    let file =
        ana.file("data", [&b"planted-in-a-file"[..], &(0..=255).cycle().take(700_000).collect::<Vec<u8>>()].concat());
    let sum = Run::new("sha256sum", &file).ok()[..64].to_owned();
    for over_websocket in ["true", "false"] {
        let kubectl = |line: &str| ana.kubectl(line).env(OVER_WEBSOCKET, over_websocket);
        let ran = kubectl("exec -i web -- sh").stdin("echo out-é; echo err >&2; exit 4\n").finish();
        assert_eq!((ran.code, &*ran.stdout), (4, "out-é\n"));
        assert_eq!(ran.stderr, "err\ncommand terminated with exit code 4\n");
        let (_, [input, output]) = exported(&stack.admin, &stack.admin.recording("-n pipes", "complete"), ["i", "o"]);
        assert_eq!(input, "echo out-é; echo err >&2; exit 4\n");
        assert!(output.contains("out-é\r\n") && output.contains("err\r\n"), "{output:?}");

        kubectl(&format!("cp {file} web:/tmp/data")).ok();
        assert_eq!(stack.admin.recording("-n pipes", "complete")["transfers"][0]["channel"], "stdin");
        ana.client("sh", "-c 'kubectl exec web -- cat /tmp/data | sha256sum'")
            .env(OVER_WEBSOCKET, over_websocket)
            .says(&sum);
        let download = stack.admin.recording("-n pipes", "complete");
        assert_eq!(download["transfers"], json!([{"channel": "stdout", "bytes": 700_017, "sha256": sum}]));
    }
    assert_eq!(
        stack.admin.run("recordings search planted-in-a-file -n pipes").says("binary transfers cannot be searched"),
        ""
    );

    let script = "from kubernetes import client, config, stream; config.load_kube_config()
print(stream.stream(client.CoreV1Api().connect_get_namespaced_pod_exec, 'web', 'pipes', command=['echo', 'by-python'], stdout=True))";
    ana.client("python-kube", "-c").arg(script).says("by-python");
    assert_eq!(exported(&stack.admin, &stack.admin.recording("-n pipes", "complete"), ["o"]).1, ["by-python\r\n"]);

    let mut debugger = ana.kubectl(&format!("debug -i web --image {IMAGE} -c probe -- sh")).spawn();
    stack.admin.recording("-n pipes", "live");
    eventually("the debugger answers", || {
        debugger.types("echo debugged-$((6 * 7))");
        debugger.output().contains("debugged-42")
    });
    debugger.types("exit");
    let attach = stack.admin.recording("-n pipes", "complete");
    assert_eq!(
        (&attach["kind"], &attach["container"], &attach["exitStatus"]),
        (&json!("attach"), &json!("probe"), &Value::Null)
    );
    stack.admin.run("recordings search debugged-42").says(attach["id"].as_str().unwrap());

    ana.client("python-kube", "-c").arg(script.replace("'web'", "'absent'")).exits(1, "404");
    stack.admin.recording("--pod absent", "unopened");
}

#[test]
fn a_live_shell_is_watched_and_ended_and_only_by_those_who_may() {
    needs_pods!();
    let stack = Stack::shared();
    let ana = recorded_group(&stack, "live");
    stack.admin.apply(
        "Role live-everything {rules: [{name: all, actions: ['*', 'platform/*', create, delete]}]}
        RoleBinding live-everything {role: live-everything, subjects: {people: [wild@live.example]}}
        RoleBinding live-auditor {role: keelward-builtin/auditor, subjects: {people: [aud@live.example]}}",
    );
    let [wild, auditor] = ["wild", "aud"].map(|name| stack.server.user(&format!("{name}@live.example")));
    for over_websocket in ["true", "false"] {
        let mut shell = ana.kubectl("exec -i web -- sh").env(OVER_WEBSOCKET, over_websocket).spawn();
        let id = auditor.recording("-n live", "live")["id"].as_str().unwrap().to_owned();
        let mut watching = auditor.run(&format!("recordings play {id}")).spawn();
        shell.types("echo seen-$((6 * 7))");
        watching.prints("seen-42");

        check_each([&ana, &wild], |user| {
            for line in [&format!("export {id}"), &format!("end {id}"), "list", "search seen"] {
                user.run(&format!("recordings {line}")).refused("platform/recording/read");
            }
        });
        auditor.run(&format!("recordings end {id}")).refused("platform/lock/write");
        assert!(shell.is_running());
        stack.admin.run(&format!("recordings end {id}")).says("has ended");
        shell.prints("keelward: the shell was closed: an administrator ended it");
        assert!(!shell.ends() && watching.ends());
        stack.admin.run(&format!("recordings end {id}")).fails("has ended already");

        let reads = stack.admin.audit(&format!("--action platform/recording/read --name {id} --outcome allowed"));
        assert_eq!(column(&reads, "/principal"), ["aud@live.example"]);
    }
    wild.apply_command("RecordingPolicy wild {scope: /acme/live}").refused("platform/recordingPolicy/create");
    ana.shell();
}

#[test]
fn no_way_into_a_recorded_pod_goes_round_the_recording() {
    needs_pods!();
    let mut stack = Stack::own(Size::Node);
    stack.add_resource_group("pay");
    stack.pod("pay");
    stack.pod("default");
    stack
        .admin
        .apply("RoleBinding ana {role: keelward-builtin/platform-contributor, subjects: {people: [ana@x.example]}}");
    configure(&stack.admin, "prod", &mut stack.cluster, true);
    let ana = stack.server.user("ana@x.example").in_namespace("pay");
    let directly = ana.kubectl_with_kubeconfig("--direct --cluster prod");
    let node = stack.kubectl("get nodes -o jsonpath={.items[0].metadata.name}").ok();
    let run_by_kubelet = || ana.http(&format!("POST /k8s/prod/api/v1/nodes/{node}/proxy/run/pay/web/web?cmd=hostname"));
    eventually("the API server has our keys", || directly("-n pay exec web -- true").succeeds());
    // This lab's node is on loopback, to which an API server does not proxy. It is enough that the request reaches it.
    assert!(run_by_kubelet().text.contains("address not allowed"));
    let mut earlier = ana.shell();

    stack.admin.apply("RecordingPolicy elsewhere {clusterSelector: env=test}");
    stack.admin.apply_command("RecordingPolicy typo {scope: /acme/pya}").fails("the path /acme/pya does not exist");
    assert!(earlier.is_running());
    stack.admin.apply("RecordingPolicy pay {scope: /acme/pay}");
    earlier.prints("now has shells recorded");
    stack.admin.run("delete resourcegroup pay").fails("the path /acme/pay does not exist");

    assert!(!cluster_allows(&stack.cluster, "ana@x.example", "-n pay create pods --subresource exec"));
    assert!(cluster_allows(&stack.cluster, "ana@x.example", "-n default create pods --subresource exec"));
    stack.admin.run("cluster verify prod").ok();
    stack.admin.run("cluster status prod --all").says("RecordingPolicy pay");
    stack.kubectl("-n pay create rolebinding by-hand --clusterrole edit --user oidc:ana@x.example").ok();
    eventually("the guard objects", || {
        directly("-n pay exec web -- true").finish().stderr.contains("only through the gateway")
    });
    directly("-n default exec web -- true").ok();

    assert!(run_by_kubelet().text.contains("could open one unseen"));
    ana.kubectl(&format!("get --raw /api/v1/nodes/{node}/proxy/healthz")).refused("address not allowed");
    let upgrade = |path: &str, body: &'static str| {
        let client = User::http_client_builder(&ana.ca).http1_only().build().unwrap();
        let request = client.get(format!("{}/k8s/prod/api/v1/{path}", ana.url)).bearer_auth(&ana.token);
        Reply::to(request.header("connection", "Upgrade").header("upgrade", "websocket").body(body)).text
    };
    let exec = "namespaces/pay/pods/web/exec?command=sh&stdin=1&stdout=1";
    assert!(upgrade(&format!("nodes/{node}/proxy/exec/pay/web/web?command=sh&output=1"), "").contains("unseen"));
    assert!(upgrade(exec, "frames").contains("cannot have a body"));
    assert!(upgrade(&format!("{exec}&tty=0&tty=1"), "").contains("given twice"));

    ana.kubectl("-n default exec web -- true").ok();
    ana.kubectl("exec web -- true").ok();
    assert_eq!(column(&stack.admin.run("recordings list").json(), "/namespace"), ["pay"]);
}
