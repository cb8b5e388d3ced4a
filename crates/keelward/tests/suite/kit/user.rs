//! A user of a Keelward server, and the programs that they run.

use std::{
    fmt, fs,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use keelward_lab::{Cluster, world::short};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    run::{Run, Running},
    wait::eventually,
};

/// Someone who uses a server, with a token and a home folder of their own. Their HTTP and GraphQL methods are in
/// `http.rs`.
#[derive(Clone)]
pub struct User {
    /// The server's URL.
    pub url: String,
    /// The file of the certificate authority that signed the server's certificate.
    pub ca: PathBuf,
    /// Their Keelward token. It is empty for a stranger, and for someone who uses `keelward login`.
    pub token: String,
    /// Their home folder, which also holds the CLI's saved login.
    pub home: Arc<TempDir>,
    /// The default namespace of their kubeconfig.
    namespace: String,
    /// The path of their kubeconfig, which is written when it is first needed.
    kubeconfig: OnceLock<PathBuf>,
}

/// Shows no field, so that a user can be part of a test case without their token being printed.
impl fmt::Debug for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("User").finish_non_exhaustive()
    }
}

impl User {
    /// Someone with this token and an empty home folder.
    pub(super) fn new(url: &str, ca: PathBuf, token: &str) -> Self {
        Self {
            url: url.into(),
            ca,
            token: token.trim().into(),
            home: Arc::new(tempfile::tempdir().unwrap()),
            namespace: "default".into(),
            kubeconfig: OnceLock::new(),
        }
    }

    /// Sets the default namespace of their Kubernetes clients. Call it before the first [`User::client`].
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Gives a command the user's server, token and home folder.
    fn with_environment(&self, run: Run) -> Run {
        let run =
            run.env("KEELWARD_SERVER", &self.url).env("KEELWARD_CA_FILE", &self.ca).env("KEELWARD_TOKEN", &self.token);
        run.env("KEELWARD_CONFIG_DIR", self.home.path()).home(&self.home)
    }

    /// A `keelward` command as this user.
    pub fn run(&self, line: &str) -> Run {
        self.with_environment(Run::keelward(line))
    }

    /// Writes a file in their home folder, and returns its path.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    /// The command `keelward apply --wait` for a policy that is written one object a line, as `Kind name {spec}`.
    pub fn apply_command(&self, lines: &str) -> Run {
        self.run("apply --wait -f -").stdin(short(lines))
    }

    /// Runs [`User::apply_command`], which must succeed.
    #[track_caller]
    pub fn apply(&self, lines: &str) {
        self.apply_command(lines).ok();
    }

    /// Registers a cluster under this name, with the label `env=prod`.
    #[track_caller]
    pub fn add_cluster(&self, name: &str, cluster: &Cluster) {
        self.run(&format!("cluster add {name} --label env=prod --kubeconfig {}", cluster.kubeconfig())).ok();
    }

    /// The state that `keelward cluster status` reports, such as `InSync`.
    pub fn cluster_state(&self, cluster: &str) -> Value {
        self.run(&format!("cluster status {cluster}")).json()["state"].take()
    }

    /// The last hour's audit records that match these flags of `keelward audit list`, as a JSON list.
    #[track_caller]
    pub fn audit(&self, filter: &str) -> Value {
        self.run(&format!("audit list --since 1h {filter}")).json()
    }

    /// Any Kubernetes client, with a kubeconfig that leads through the gateway to `prod`. It is written by hand, so
    /// that someone with no right can have one too.
    pub fn client(&self, program: &str, line: &str) -> Run {
        let kubeconfig = self.kubeconfig.get_or_init(|| {
            let config = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "it",
                "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": self.namespace}}],
                "clusters": [{"name": "it", "cluster": {"server": format!("{}/k8s/prod", self.url), "certificate-authority": self.ca}}],
                "users": [{"name": "it", "user": {"token": self.token}}],
            });
            self.file("kubeconfig", config.to_string()).into()
        });
        self.with_environment(Run::new(program, line)).env("KUBECONFIG", kubeconfig)
    }

    /// kubectl as this user, through the gateway to `prod`.
    pub fn kubectl(&self, line: &str) -> Run {
        self.client("kubectl", line)
    }

    /// Returns a function like [`User::kubectl`] whose kubeconfig is what `keelward kubeconfig` prints for these flags.
    pub fn kubectl_with_kubeconfig(&self, flags: &str) -> impl Fn(&str) -> Run + use<'_> {
        let path =
            self.file(&format!("printed{}", flags.replace(' ', "")), self.run(&format!("kubeconfig {flags}")).ok());
        move |line| self.kubectl(line).env("KUBECONFIG", &path)
    }

    /// Opens a view of k9s, waits until it has drawn all of these words, and returns what it drew.
    #[track_caller]
    pub fn k9s(&self, view: &str, words: &[&str]) -> String {
        // k9s draws on a terminal, so Python lends it one.
        let terminal = "import fcntl, os, pty, signal, struct, sys, termios
pid, screen = pty.fork()
if pid == 0: os.execvp('k9s', ['k9s', '--splashless', '-c', 'services'])
fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack('HHHH', 40, 200, 0, 0)); signal.alarm(80); drawn = b''
while b'CLUSTER-IP' not in drawn: drawn += os.read(screen, 65536)
os.write(screen, f':{sys.argv[1]}\\r'.encode()); drawn = b''
while not all(word.encode() in drawn for word in sys.argv[2:]): drawn += os.read(screen, 65536)
os.kill(pid, 9); sys.stdout.buffer.write(drawn)";
        self.file(".config/k9s/config.yaml", "k9s: {skipLatestRevCheck: true}");
        let mut run = self.client("python-kube", "-c").arg(terminal).arg(view).env("TERM", "xterm-256color");
        for word in words {
            run = run.arg(word);
        }
        run.ok()
    }

    /// kubectl on a terminal of 100 by 30. At each pair of `steps` it waits for the first and types the second, or with
    /// `resize` makes the terminal 132 by 43. It prints all that was drawn, and exits as kubectl does.
    pub fn kubectl_on_terminal(&self, line: &str, steps: &[(&str, &str)]) -> Run {
        let terminal = "import fcntl, json, os, pty, shlex, signal, struct, sys, termios
resize = lambda fd, columns, rows: fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack('HHHH', rows, columns, 0, 0))
pid, screen = pty.fork()
if pid == 0: resize(0, 100, 30); os.execvp('kubectl', ['kubectl', *shlex.split(sys.argv[1])])
signal.alarm(80); drawn = b''
try:
    for awaited, typed in json.loads(sys.argv[2]):
        while awaited.encode() not in drawn: drawn += os.read(screen, 65536)
        if typed == 'resize': resize(screen, 132, 43)
        else: os.write(screen, typed.encode())
    while piece := os.read(screen, 65536): drawn += piece
except OSError: pass
sys.stdout.buffer.write(drawn); sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
        self.client("python-kube", "-c").arg(terminal).arg(line).arg(json!(steps).to_string())
    }

    /// Any program with a terminal for its output, which is passed on as it comes. It exits as the program does.
    pub fn on_terminal(&self, program: &str, line: &str) -> Run {
        let terminal = "import os, pty, shlex, sys
pid, screen = pty.fork()
if pid == 0: os.execvp(sys.argv[1], [sys.argv[1], *shlex.split(sys.argv[2])])
try:
    while piece := os.read(screen, 65536): os.write(1, piece)
except OSError: pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
        self.client("python-kube", "-c").arg(terminal).arg(program).arg(line)
    }

    /// The newest recording that matches these flags of `keelward recordings list`, once it is in this state.
    #[track_caller]
    pub fn recording(&self, filter: &str, state: &str) -> Value {
        let mut newest = Value::Null;
        eventually(&format!("a recording that is {state}"), || {
            newest = self.run(&format!("recordings list {filter}")).json().get(0).cloned().unwrap_or_default();
            newest["state"] == state
        });
        newest
    }

    /// Opens a shell in the pod `web`, and waits until it has answered a command.
    #[track_caller]
    pub fn shell(&self) -> Running {
        let mut shell = self.kubectl("exec -i web -- sh").spawn();
        shell.types("echo $((6 * 7))");
        shell.prints("42");
        shell
    }
}
