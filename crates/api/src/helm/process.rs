//! Running `helm` so that no secret is in its arguments, its environment or a file.

use std::{
    ffi::OsString,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use keelward_authority::{Error, Permit, Result};
use tempfile::TempDir;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::Instant,
};

const MOST_OUTPUT: u64 = 8 << 20;
/// Whom to trust and how to get out, which a repository may need.
const FOR_FETCHING: [&str; 4] = ["SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "NO_PROXY"];

/// Text that a child can read by a path, and that is gone with this value.
pub struct SecretFile {
    pub path: PathBuf,
    _keep: Box<dyn Send + Sync>,
}

impl SecretFile {
    /// A sealed memfd, which the child opens through `/proc`. It is not inherited, so no other job's Helm gets it.
    #[cfg(target_os = "linux")]
    pub fn new(text: &str) -> std::io::Result<Self> {
        use std::os::fd::AsRawFd;

        use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
        let mut file = File::from(memfd_create("keelward", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        file.write_all(text.as_bytes())?;
        fcntl_add_seals(&file, SealFlags::SEAL | SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE)?;
        Ok(Self { path: format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(), _keep: Box::new(file) })
    }

    /// A temporary file of mode 0600.
    #[cfg(not(target_os = "linux"))]
    pub fn new(text: &str) -> std::io::Result<Self> {
        let mut file = tempfile::NamedTempFile::<File>::new()?;
        file.write_all(text.as_bytes())?;
        Ok(Self { path: file.path().into(), _keep: Box::new(file) })
    }

    pub fn flag(&self, name: &str) -> OsString {
        let mut flag = OsString::from(format!("--{name}="));
        flag.push(&self.path);
        flag
    }
}

/// One job's private home, and its deadline.
pub struct Sandbox {
    program: PathBuf,
    home: TempDir,
    deadline: Instant,
    limit: Duration,
    /// Text that must not come back in an error.
    pub secrets: Vec<String>,
    /// Helm is talking to a repository, and not yet to the gateway.
    pub is_fetching: bool,
}

/// The program's full path, since the child gets no `PATH`.
pub fn find(program: &Path) -> Result<PathBuf> {
    let missing = |_| {
        Error::Unavailable(format!(
            "Helm is not installed on the Keelward server (looked for {program:?}); install it, or set --helm"
        ))
    };
    which::which(program).map_err(missing)
}

async fn read_some(from: Option<impl AsyncRead + Unpin>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut from) = from {
        (&mut from).take(MOST_OUTPUT).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut from, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

impl Sandbox {
    pub fn new(program: PathBuf, limit: Duration) -> Result<Self> {
        let home = tempfile::Builder::new()
            .prefix("keelward-helm-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir();
        Ok(Self {
            program,
            home: home.map_err(Error::internal)?,
            deadline: Instant::now() + limit,
            limit,
            secrets: Vec::new(),
            is_fetching: true,
        })
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Returns what Helm printed. `operands` come after `--`, so none can be taken for a flag.
    pub async fn run(&self, flags: &[OsString], operands: &[&str], stdin: &str, _: &Permit) -> Result<String> {
        let mut command = Command::new(&self.program);
        command
            .args(flags)
            .arg("--")
            .args(operands)
            .current_dir(self.home())
            .env_clear()
            .env("HOME", self.home())
            .env("TMPDIR", self.home());
        command.envs(
            std::env::vars_os().filter(|(name, _)| {
                self.is_fetching && FOR_FETCHING.iter().any(|known| name.eq_ignore_ascii_case(known))
            }),
        );
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        let mut child = command.spawn().map_err(Error::internal)?;
        let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            // Helm may fail before it reads, and then its own message is the one to give.
            let _ = input?.write_all(stdin.as_bytes()).await;
            Some(())
        };
        let run = async { tokio::join!(feed, read_some(output), read_some(errors), child.wait()) };
        match tokio::time::timeout_at(self.deadline, run).await {
            Ok((_, Ok(output), _, Ok(status))) if status.success() => Ok(output),
            Ok((_, _, errors, _)) => {
                Err(Error::BadInput(format!("helm failed: {}", self.scrub(&errors.unwrap_or_default()))))
            }
            Err(_) => {
                if let Some(group) = child.id().and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
                    let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
                }
                child.wait().await.map_err(Error::internal)?;
                Err(Error::Unavailable(format!("helm was stopped after {} seconds", self.limit.as_secs())))
            }
        }
    }

    /// Templates and the API server both quote values in their errors.
    fn scrub(&self, text: &str) -> String {
        let text = text.find("Error: ").map_or(text, |at| &text[at + "Error: ".len()..]).trim();
        let mut secrets: Vec<_> = self.secrets.iter().filter(|secret| text.contains(&***secret)).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let text = secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"));
        text[..text.floor_char_boundary(4000)].into()
    }
}
