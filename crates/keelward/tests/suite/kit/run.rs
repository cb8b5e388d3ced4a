//! Running programs.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use keelward_lab::Cluster;
use serde_json::Value;
use tempfile::TempDir;

use super::wait::eventually;

/// A command that has not started. A method such as [`Run::ok`], [`Run::refused`] or [`Run::spawn`] runs it.
#[must_use]
pub struct Run {
    command: Command,
    stdin: Vec<u8>,
    /// Kept for as long as the program runs.
    home: Option<Arc<TempDir>>,
}

/// What a program left when it ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status, or -1 if a signal ended it.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Run {
    /// A command whose arguments are `line`, split as a shell would split it. It inherits no `KEELWARD_` variable and
    /// no proxy.
    pub fn new(program: impl AsRef<OsStr>, line: &str) -> Self {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, _) in std::env::vars() {
            if name.starts_with("KEELWARD_") || name.to_uppercase().ends_with("_PROXY") {
                command.env_remove(name);
            }
        }
        Self { command, stdin: Vec::new(), home: None }
    }

    /// A command of the `keelward` binary under test, with no server and no saved login.
    pub fn keelward(line: &str) -> Self {
        Self::new(env!("CARGO_BIN_EXE_keelward"), line).env("KEELWARD_CONFIG_DIR", "/nonexistent")
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Has it run where it can reach the cluster, which for a private one is inside its network.
    pub fn beside(self, cluster: &Cluster) -> Self {
        let Some(network) = &cluster.network else { return self };
        let mut command = network.command(self.command.get_program());
        command.args(self.command.get_args()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Self { command, ..self }
    }

    /// Sets `HOME`, and keeps that folder for as long as the program runs.
    pub fn home(self, home: &Arc<TempDir>) -> Self {
        Self { home: Some(home.clone()), ..self }.env("HOME", home.path())
    }

    /// Adds one argument, which is not split.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Sets the program's whole input. [`Run::spawn`] ignores it: use [`Running::types`] there.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Runs the program to its end, and requires nothing of it.
    pub fn finish(mut self) -> Finished {
        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", self.command));
        let mut stdin = child.stdin.take().unwrap();
        thread::spawn(move || stdin.write_all(&self.stdin));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into();
        Finished {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Runs the program, and returns whether it exited with 0.
    pub fn succeeds(self) -> bool {
        self.finish().code == 0
    }

    /// Runs the program, and requires this exit status, and these words in stdout or stderr. Returns stdout, trimmed.
    #[track_caller]
    pub fn exits(self, code: i32, words: &str) -> String {
        let shown = format!("{:?}", self.command.get_args().collect::<Vec<_>>());
        let finished = self.finish();
        let Finished { stdout, stderr, .. } = &finished;
        assert!(
            finished.code == code && (stdout.contains(words) || stderr.contains(words)),
            "{shown}: wanted {code} with {words:?}, got {}:\n{stdout}{stderr}",
            finished.code
        );
        stdout.trim().into()
    }

    /// Requires exit status 0. Returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0, "")
    }

    /// Requires exit status 0 and these words. Returns stdout.
    #[track_caller]
    pub fn says(self, words: &str) -> String {
        self.exits(0, words)
    }

    /// Requires exit status 1 and these words. For `keelward` that is a refusal or a finding, and for kubectl and Helm
    /// it is any error. Returns stdout.
    #[track_caller]
    pub fn refused(self, words: &str) -> String {
        self.exits(1, words)
    }

    /// Requires exit status 2 and these words. For `keelward` that is any error other than a refusal. Returns stdout.
    #[track_caller]
    pub fn fails(self, words: &str) -> String {
        self.exits(2, words)
    }

    /// Runs the program with `-o=json`, requires exit status 0, and parses what it printed.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.arg("-o=json").ok()).unwrap()
    }

    /// Starts the program in the background.
    pub fn spawn(mut self) -> Running {
        let mut child = self.command.spawn().unwrap();
        let output = Arc::new(Mutex::new(String::new()));
        collect_lines(child.stdout.take().unwrap(), output.clone());
        collect_lines(child.stderr.take().unwrap(), output.clone());
        Running { child, output, _home: self.home }
    }
}

/// Starts a thread that appends each line of the pipe to `output`, until the pipe closes.
fn collect_lines(pipe: impl Read + Send + 'static, output: Arc<Mutex<String>>) {
    thread::spawn(move || {
        for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
            *output.lock().unwrap() += &format!("{}\n", String::from_utf8_lossy(&line));
        }
    });
}

/// A program in the background. It is killed when dropped, and if the test is failing, the end of its output is shown.
pub struct Running {
    child: Child,
    output: Arc<Mutex<String>>,
    _home: Option<Arc<TempDir>>,
}

impl Running {
    /// The lines that it has printed so far, on stdout and stderr together.
    pub fn output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    /// Its process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until it has printed these words, and returns the rest of the first line that has them.
    #[track_caller]
    pub fn prints(&mut self, words: &str) -> String {
        // The last lines of a program can arrive a moment after it has ended.
        let mut polls_since_exit = 0;
        eventually(words, || {
            if !self.is_running() {
                polls_since_exit += 1;
            }
            assert!(polls_since_exit < 20, "it ended without printing {words:?}:\n{}", self.output());
            self.output().contains(words)
        });
        self.output().split_once(words).unwrap().1.lines().next().unwrap().into()
    }

    /// Writes a line to its input.
    pub fn types(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Whether it has not ended yet.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for it to end, and returns whether it exited with 0.
    #[track_caller]
    pub fn ends(&mut self) -> bool {
        eventually("the program's end", || !self.is_running());
        self.child.wait().unwrap().success()
    }

    /// Sends it a signal, such as `TERM`.
    pub fn signal(&self, signal: &str) {
        Run::new("kill", &format!("-s {signal} {}", self.id())).ok();
    }

    /// Kills it if it runs, and waits for it to end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let output = self.output();
            eprintln!(
                "--- process {} printed:\n{}",
                self.id(),
                &output[output.ceil_char_boundary(output.len().saturating_sub(3000))..]
            );
        }
    }
}
