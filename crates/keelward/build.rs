//! Prepares the two things that the binary takes from outside its crate.
//!
//! The API's schema is registered with `cynic`, which checks the command line's GraphQL against it. The console is
//! built into `$OUT_DIR/console/dist`. Without npm that folder stays empty, and the server's `/` page says so.

use std::{
    env,
    error::Error,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
};

const REPOSITORY: &str = "../..";
const SCHEMA: &str = "docs/schema.graphql";

/// The arguments of each run of npm, in order.
const NPM_STEPS: [&[&str]; 2] = [&["ci", "--ignore-scripts", "--no-audit", "--no-fund"], &["run", "build"]];

fn main() -> Result<(), Box<dyn Error>> {
    let schema = Path::new(REPOSITORY).join(SCHEMA);
    cynic_codegen::register_schema("keelward").from_sdl_file(schema)?.as_default()?;

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    build_console(&out_dir)
}

fn build_console(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    let console = out_dir.join("console");
    // On a first build there is nothing to remove.
    let _ = fs::remove_dir_all(&console);
    fs::create_dir_all(console.join("dist"))?;

    println!("cargo::rerun-if-env-changed=KEELWARD_SKIP_CONSOLE");
    if env::var_os("KEELWARD_SKIP_CONSOLE").is_some() {
        return Ok(());
    }

    // The build happens in a copy: a build script may not write to its sources.
    copy_console_sources(out_dir)?;

    for arguments in NPM_STEPS {
        match Command::new("npm").args(arguments).current_dir(&console).status() {
            Ok(status) if status.success() => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                println!("cargo::rerun-if-env-changed=PATH");
                println!("cargo::warning=npm is not on PATH, so this build has no console");
                return Ok(());
            }
            _ => {
                let step = arguments[0];
                return Err(format!("`npm {step}` failed; KEELWARD_SKIP_CONSOLE=1 builds without the console").into());
            }
        }
    }

    fs::remove_dir_all(console.join("node_modules"))?;
    Ok(())
}

/// Copies the schema and the console's files, except those that Git ignores, to the same paths under `out_dir`.
fn copy_console_sources(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    let repository = Path::new(REPOSITORY);
    let mut walk = ignore::WalkBuilder::new(repository.join("console"));
    walk.add(repository.join(SCHEMA)).hidden(false).require_git(false);

    for entry in walk.build() {
        let source = entry?.into_path();
        if !source.is_file() {
            continue;
        }
        println!("cargo::rerun-if-changed={}", source.display());

        let copy = out_dir.join(source.strip_prefix(repository)?);
        if let Some(folder) = copy.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::copy(source, copy)?;
    }
    Ok(())
}
