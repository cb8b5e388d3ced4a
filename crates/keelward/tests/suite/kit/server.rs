//! A Keelward server, and its users.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use tempfile::TempDir;

use super::{Cluster, Run, Running, Value, json, short};

pub struct Server {
    pub process: Running,
    pub url: String,
    pub dir: Arc<TempDir>,
    pub flags: String,
    pub variables: Vec<(String, String)>,
}

impl Server {
    pub fn start(flags: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap().into(), flags, &[])
    }

    pub fn start_in(dir: Arc<TempDir>, flags: &str, variables: &[(&str, &str)]) -> Self {
        let variables: Vec<_> = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let (process, url) = Self::launch(&dir, &format!("--listen 127.0.0.1:0 {flags}"), &variables);
        Self { process, url, dir, flags: flags.into(), variables }
    }

    fn launch(dir: &TempDir, flags: &str, variables: &[(String, String)]) -> (Running, String) {
        let serve = Run::keelward(&format!("serve {flags} --data-dir")).arg(dir.path());
        let mut process = variables.iter().fold(serve, |serve, (name, value)| serve.env(name, value)).spawn();
        let url = process.prints("serving on ").split('"').next().unwrap().into();
        (process, url)
    }

    /// Kills it if it runs, and starts it on the same address.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process =
            Self::launch(&self.dir, &format!("--listen {} {}", self.address(), self.flags), &self.variables).0;
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("https://")
    }

    /// A command for the server's own machine.
    pub fn host(&self, line: &str) -> Run {
        self.variables
            .iter()
            .fold(Run::keelward(line).env("KEELWARD_DATA_DIR", self.dir.path()), |run, (name, value)| {
                run.env(name, value)
            })
    }

    pub fn with_token(&self, token: &str) -> User {
        let (url, ca, home) = (self.url.clone(), self.dir.path().join("ca.crt"), tempfile::tempdir().unwrap().into());
        User { url, ca, token: token.trim().into(), home, namespace: "default".into(), kubeconfig: OnceLock::new() }
    }

    pub fn admin(&self) -> User {
        self.with_token(&fs::read_to_string(self.dir.path().join("admin.token")).unwrap())
    }

    pub fn user(&self, id: &str) -> User {
        self.with_token(&self.admin().run(&format!("token create --for {id}")).ok())
    }

    /// Changes its SQLite database behind its back.
    pub fn sql(&self, statements: &str) {
        use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
        super::block_on(async {
            let url = format!("sqlite:{}", self.dir.path().join("keelward.db").display());
            sqlx::raw_sql(AssertSqlSafe(statements))
                .execute(&mut SqliteConnection::connect(&url).await.unwrap())
                .await
                .unwrap();
        });
    }

    /// A figure in kB from `/proc`, such as `VmHWM`.
    pub fn memory(&self, figure: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.split_once(figure).unwrap().1.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

#[derive(Clone)]
pub struct User {
    pub url: String,
    pub ca: PathBuf,
    /// Empty for someone who uses `keelward login`.
    pub token: String,
    pub home: Arc<TempDir>,
    namespace: String,
    kubeconfig: OnceLock<PathBuf>,
}

impl User {
    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    fn equipped(&self, run: Run) -> Run {
        let run =
            run.env("KEELWARD_SERVER", &self.url).env("KEELWARD_CA_FILE", &self.ca).env("KEELWARD_TOKEN", &self.token);
        run.env("KEELWARD_CONFIG_DIR", self.home.path()).home(&self.home)
    }

    pub fn run(&self, line: &str) -> Run {
        self.equipped(Run::keelward(line))
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    /// Takes lines of `Kind name {spec}`.
    pub fn applying(&self, lines: &str) -> Run {
        self.run("apply --wait -f -").stdin(short(lines))
    }

    #[track_caller]
    pub fn apply(&self, lines: &str) {
        self.applying(lines).ok();
    }

    #[track_caller]
    pub fn add_cluster(&self, name: &str, cluster: &Cluster) {
        self.run(&format!("cluster add {name} --label env=prod --kubeconfig {}", cluster.kubeconfig())).ok();
    }

    pub fn state(&self, cluster: &str) -> Value {
        self.run(&format!("cluster status {cluster}")).json()["state"].take()
    }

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
        self.equipped(Run::new(program, line)).env("KUBECONFIG", kubeconfig)
    }

    pub fn kubectl(&self, line: &str) -> Run {
        self.client("kubectl", line)
    }

    /// kubectl with what `keelward kubeconfig` prints for these flags.
    pub fn kubectl_by(&self, flags: &str) -> impl Fn(&str) -> Run + use<'_> {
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
        let run = self.client("python-kube", "-c").arg(terminal).arg(view).env("TERM", "xterm-256color");
        words.iter().fold(run, Run::arg).ok()
    }

    /// An open shell in the pod `web`, which has answered.
    #[track_caller]
    pub fn shell(&self) -> Running {
        let mut shell = self.kubectl("exec -i web -- sh").spawn();
        shell.types("echo $((6 * 7))");
        shell.prints("42");
        shell
    }
}
