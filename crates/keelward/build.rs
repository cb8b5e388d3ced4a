//! Builds the console into `$OUT_DIR/console/dist`. Without npm that folder stays empty, and `/` says so.

use std::{env, error::Error, fs, io::ErrorKind, path::Path, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    let (repository, out) = (Path::new("../.."), env::var("OUT_DIR")?);
    let (out, console) = (Path::new(&out), Path::new(&out).join("console"));
    println!("cargo::rerun-if-env-changed=KEELWARD_SKIP_CONSOLE");
    // The build happens in a copy: a build script may not write to its sources.
    let _ = fs::remove_dir_all(&console);
    fs::create_dir_all(console.join("dist"))?;
    if env::var_os("KEELWARD_SKIP_CONSOLE").is_some() {
        return Ok(());
    }
    let mut sources = ignore::WalkBuilder::new(repository.join("console"));
    for entry in sources.add(repository.join("docs/schema.graphql")).hidden(false).require_git(false).build() {
        let source = entry?.into_path();
        let copy = out.join(source.strip_prefix(repository)?);
        if source.is_file() {
            println!("cargo::rerun-if-changed={}", source.display());
            copy.parent().map(fs::create_dir_all).transpose()?;
            fs::copy(source, copy)?;
        }
    }
    for arguments in [&["ci", "--ignore-scripts", "--no-audit", "--no-fund"][..], &["run", "build"]] {
        match Command::new("npm").args(arguments).current_dir(&console).status() {
            Ok(status) if status.success() => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                println!("cargo::rerun-if-env-changed=PATH");
                println!("cargo::warning=npm is not on PATH, so this build has no console");
                return Ok(());
            }
            _ => {
                return Err(format!(
                    "`npm {}` failed; KEELWARD_SKIP_CONSOLE=1 builds without the console",
                    arguments[0]
                )
                .into());
            }
        }
    }
    Ok(fs::remove_dir_all(console.join("node_modules"))?)
}
