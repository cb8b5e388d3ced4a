//! Running programs.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use tempfile::TempDir;

use super::{Value, eventually};

#[must_use]
pub struct Run {
    command: Command,
    stdin: Vec<u8>,
    /// Kept for as long as the program runs.
    home: Option<Arc<TempDir>>,
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// `line` is split as a shell would.
    pub fn new(program: impl AsRef<OsStr>, line: &str) -> Self {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("KEELWARD_") || name.to_uppercase().ends_with("_PROXY"))
        {
            command.env_remove(name);
        }
        Self { command, stdin: Vec::new(), home: None }
    }

    pub fn keelward(line: &str) -> Self {
        Self::new(env!("CARGO_BIN_EXE_keelward"), line).env("KEELWARD_CONFIG_DIR", "/nonexistent")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn home(self, home: &Arc<TempDir>) -> Self {
        Self { home: Some(home.clone()), ..self }.env("HOME", home.path())
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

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

    pub fn succeeds(self) -> bool {
        self.finish().code == 0
    }

    /// Requires this exit status, and these words in the output. Returns stdout.
    #[track_caller]
    pub fn exits(self, code: i32, words: &str) -> String {
        let (shown, finished) = (format!("{:?}", self.command.get_args().collect::<Vec<_>>()), self.finish());
        let Finished { stdout, stderr, .. } = &finished;
        assert!(
            finished.code == code && (stdout.contains(words) || stderr.contains(words)),
            "{shown}: wanted {code} with {words:?}, got {}:\n{stdout}{stderr}",
            finished.code
        );
        stdout.trim().into()
    }

    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0, "")
    }

    #[track_caller]
    pub fn says(self, words: &str) -> String {
        self.exits(0, words)
    }

    #[track_caller]
    pub fn refused(self, words: &str) -> String {
        self.exits(1, words)
    }

    #[track_caller]
    pub fn fails(self, words: &str) -> String {
        self.exits(2, words)
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.arg("-o=json").ok()).unwrap()
    }

    pub fn spawn(mut self) -> Running {
        let (mut child, output) = (self.command.spawn().unwrap(), Arc::new(Mutex::new(String::new())));
        for pipe in
            [Box::new(child.stdout.take().unwrap()) as Box<dyn Read + Send>, Box::new(child.stderr.take().unwrap())]
        {
            let output = output.clone();
            thread::spawn(move || {
                for line in BufReader::new(pipe).split(b'\n').map_while(Result::ok) {
                    *output.lock().unwrap() += &format!("{}\n", String::from_utf8_lossy(&line));
                }
            });
        }
        Running { child, output, _home: self.home }
    }
}

/// It is killed when dropped.
pub struct Running {
    child: Child,
    output: Arc<Mutex<String>>,
    _home: Option<Arc<TempDir>>,
}

impl Running {
    pub fn output(&self) -> String {
        self.output.lock().unwrap().clone()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a line with these words, and returns what follows them.
    #[track_caller]
    pub fn prints(&mut self, words: &str) -> String {
        let mut looks_after_its_end = 0;
        eventually(words, || {
            looks_after_its_end += usize::from(!self.is_running());
            assert!(looks_after_its_end < 20, "it ended without printing {words:?}:\n{}", self.output());
            self.output().contains(words)
        });
        self.output().split_once(words).unwrap().1.lines().next().unwrap().into()
    }

    pub fn types(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits, and returns whether it succeeded.
    #[track_caller]
    pub fn ends(&mut self) -> bool {
        eventually("the program's end", || !self.is_running());
        self.child.wait().unwrap().success()
    }

    pub fn signal(&self, signal: &str) {
        Run::new("kill", &format!("-s {signal} {}", self.id())).ok();
    }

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
