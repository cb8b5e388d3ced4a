//! The scripts in `lab/`, as values. Each script stops when its stdin closes, so even a killed test leaves nothing.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().expect("the repository exists")
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port()
}

pub struct Service {
    child: Child,
    /// The line that the script prints when it is ready.
    pub address: String,
}

impl Service {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the lab script starts");
        let line = BufReader::new(child.stdout.take().expect("piped")).lines().next().and_then(Result::ok);
        let service = Self { child, address: line.unwrap_or_default() };
        assert!(!service.address.is_empty(), "{command:?} failed. Are the tools on PATH? Try: eval \"$(./x env)\"");
        service
    }

    fn script(name: &str, dir: &Path, arguments: &[&str]) -> Self {
        Self::start(Command::new(repository().join("lab").join(name)).arg("run").arg(dir).args(arguments))
    }

    pub fn stop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().expect("the lab script ends");
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// etcd and kube-apiserver.
    ControlPlane,
    /// Also the controller manager.
    Controllers,
    /// Also a kubelet, on which pods of `localhost/busybox:lab` run.
    Node,
}

pub struct Cluster {
    service: Service,
    size: Size,
    pub dir: TempDir,
}

impl Cluster {
    pub fn start(size: Size, flags: &[&str]) -> Self {
        let dir = tempfile::tempdir().expect("a temporary folder");
        Self { service: Self::run(dir.path(), size, flags), size, dir }
    }

    fn run(dir: &Path, size: Size, flags: &[&str]) -> Service {
        let size: &[_] = match size {
            Size::ControlPlane => &[],
            Size::Controllers => &["--controllers"],
            Size::Node => &["--node"],
        };
        Service::script("cluster.sh", dir, &[size, &["--"], flags].concat())
    }

    pub fn stop(&mut self) {
        self.service.stop();
    }

    /// Keeps the address, the keys and the data.
    pub fn restart(&mut self, flags: &[&str]) {
        self.stop();
        self.service = Self::run(self.dir.path(), self.size, flags);
    }

    /// The path of an admin's kubeconfig.
    pub fn kubeconfig(&self) -> &str {
        &self.service.address
    }

    /// `STOP` makes the API server hang, and `CONT` wakes it.
    pub fn signal(&self, signal: &str) {
        let pid = std::fs::read_to_string(self.dir.path().join("apiserver.pid")).expect("the API server's pid");
        assert!(Command::new("kill").args(["-s", signal, pid.trim()]).status().expect("kill runs").success());
    }
}

pub struct Postgres {
    service: Service,
    flags: &'static [&'static str],
    dir: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// One that offers TLS, with a certificate from [`Postgres::ca`].
    pub fn start_with_tls() -> Self {
        Self::start_with(&["--tls"])
    }

    fn start_with(flags: &'static [&'static str]) -> Self {
        let dir = tempfile::tempdir().expect("a temporary folder");
        Self { service: Service::script("postgres.sh", dir.path(), flags), flags, dir }
    }

    /// The file of its certificate authority.
    pub fn ca(&self) -> PathBuf {
        self.dir.path().join("ca.crt")
    }

    pub fn url(&self) -> &str {
        &self.service.address
    }

    pub fn stop(&mut self) {
        self.service.stop();
    }

    pub fn restart(&mut self) {
        self.stop();
        self.service = Service::script("postgres.sh", self.dir.path(), self.flags);
    }
}

/// An OpenID provider with one client, `keelward`, whose secret is `lab-secret`.
pub struct Provider(Service);

impl Provider {
    pub fn start(redirect_uri: &str) -> Self {
        Self(Service::start(Command::new("node").arg(repository().join("lab/oidc/provider.mjs")).arg(redirect_uri)))
    }

    pub fn issuer(&self) -> &str {
        &self.0.address
    }

    pub fn stop(&mut self) {
        self.0.stop();
    }
}
