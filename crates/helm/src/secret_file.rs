//! Handing Helm a secret where it wants the path of a file.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
};

/// Text that a child process can read by a path, and that is gone with this value.
pub(crate) struct SecretFile {
    path: PathBuf,
    #[cfg(target_os = "linux")]
    _file: std::fs::File,
    #[cfg(not(target_os = "linux"))]
    _file: tempfile::NamedTempFile,
}

impl SecretFile {
    /// A sealed memfd, which the child opens through `/proc`. It is not inherited, so no other job's Helm gets it.
    #[cfg(target_os = "linux")]
    pub fn new(text: &str) -> io::Result<Self> {
        use std::os::fd::AsRawFd;

        use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

        let mut file = std::fs::File::from(memfd_create("keelward", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        file.write_all(text.as_bytes())?;
        fcntl_add_seals(&file, SealFlags::SEAL | SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE)?;
        let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        Ok(Self { path: path.into(), _file: file })
    }

    /// A temporary file of mode 0600.
    #[cfg(not(target_os = "linux"))]
    pub fn new(text: &str) -> io::Result<Self> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(text.as_bytes())?;
        Ok(Self { path: file.path().into(), _file: file })
    }

    /// The argument `--name=path`.
    pub fn flag(&self, name: &str) -> OsString {
        let mut flag = OsString::from(format!("--{name}="));
        flag.push(&self.path);
        flag
    }
}
