//! A Keelward server.

use std::{fs, sync::Arc};

use sqlx::{AssertSqlSafe, Connection, SqliteConnection};
use tempfile::TempDir;

use super::{
    run::{Run, Running},
    user::User,
    wait::block_on,
};

/// A running `keelward serve`. It is killed when dropped.
pub struct Server {
    /// The server's process, with all that it has logged.
    pub process: Running,
    /// Where it listens, as `https://127.0.0.1:PORT`.
    pub url: String,
    /// Its data folder, which replicas may share.
    pub dir: Arc<TempDir>,
    /// The flags of `serve`. A change takes effect at the next [`Server::restart`].
    pub flags: String,
    /// Its environment variables. A change takes effect at the next [`Server::restart`].
    pub variables: Vec<(String, String)>,
}

impl Server {
    /// Starts a server with these flags on a free port and a new data folder, and waits until it serves.
    pub fn start(flags: &str) -> Self {
        Self::start_in(tempfile::tempdir().unwrap().into(), flags, &[])
    }

    /// Starts a server on this data folder, with these environment variables.
    pub fn start_in(dir: Arc<TempDir>, flags: &str, variables: &[(&str, &str)]) -> Self {
        let variables: Vec<_> = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let (process, url) = Self::launch(&dir, &format!("--listen 127.0.0.1:0 {flags}"), &variables);
        Self { process, url, dir, flags: flags.into(), variables }
    }

    /// Runs `keelward serve`, and returns the process and the URL that it says it serves on.
    fn launch(dir: &TempDir, flags: &str, variables: &[(String, String)]) -> (Running, String) {
        let mut serve = Run::keelward(&format!("serve {flags} --data-dir")).arg(dir.path());
        for (name, value) in variables {
            serve = serve.env(name, value);
        }
        let mut process = serve.spawn();
        let url = process.prints("serving on ").split('"').next().unwrap().into();
        (process, url)
    }

    /// Kills the server if it runs, and starts it again with the same address and data.
    pub fn restart(&mut self) {
        self.process.kill();
        let flags = format!("--listen {} {}", self.address(), self.flags);
        let (process, _url) = Self::launch(&self.dir, &flags, &self.variables);
        self.process = process;
    }

    /// Where it listens, as `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        self.url.trim_start_matches("https://")
    }

    /// A `keelward` command as run on the server's own machine, with its data folder and its environment.
    pub fn run_on_host(&self, line: &str) -> Run {
        let mut run = Run::keelward(line).env("KEELWARD_DATA_DIR", self.dir.path());
        for (name, value) in &self.variables {
            run = run.env(name, value);
        }
        run
    }

    /// Someone who presents this token. With an empty one, they are not signed in.
    pub fn with_token(&self, token: &str) -> User {
        User::new(&self.url, self.dir.path().join("ca.crt"), token)
    }

    /// The built-in admin, `keelward:admin`, with the token that the first start wrote.
    pub fn admin(&self) -> User {
        self.with_token(&fs::read_to_string(self.dir.path().join("admin.token")).unwrap())
    }

    /// The principal with this ID, such as `ana@x.example` or `service:ci`, with a new token from the admin.
    pub fn user(&self, id: &str) -> User {
        self.with_token(&self.admin().run(&format!("token create --for {id}")).ok())
    }

    /// Runs SQL on the server's SQLite database, without the server knowing.
    pub fn sql(&self, statements: &str) {
        block_on(sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.database())).unwrap();
    }

    /// The one number that a query of that database gives.
    pub fn count(&self, query: &str) -> i64 {
        block_on(sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut self.database())).unwrap()
    }

    fn database(&self) -> SqliteConnection {
        let url = format!("sqlite:{}", self.dir.path().join("keelward.db").display());
        block_on(SqliteConnection::connect(&url)).unwrap()
    }

    /// The value of a metric that has no labels. `name` is without `keelward_`.
    pub fn metric(&self, name: &str) -> f64 {
        let scrape = self.with_token("").http("GET /metrics").text;
        scrape.lines().find_map(|line| line.strip_prefix(&format!("keelward_{name} "))).unwrap().parse().unwrap()
    }

    /// A figure of the server's memory from `/proc`, such as `VmHWM`, in kB.
    pub fn memory_kb(&self, figure: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        status.split_once(figure).unwrap().1.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}
