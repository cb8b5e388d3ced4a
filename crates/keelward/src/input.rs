//! Files, folders and stdin, and the small things that people type as arguments.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use jiff::{Timestamp, tz::TimeZone};
use keelward_policy::{
    Facts, Policy, Problem,
    load::{Bundle, MAX_BYTES, Source, too_large},
    syntax::Duration,
};

use crate::output::say;

/// A file, or stdin for `-`, of at most `room` bytes.
pub fn read_bytes(path: &Path, room: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let mut read = |from: &mut dyn Read| from.take(room as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == Path::new("-") {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.with_context(|| format!("cannot read {}", path.display()))?;
    Ok((bytes.len() <= room).then_some(bytes))
}

fn read_within(path: &Path, room: usize) -> Result<Source> {
    let name = if path == Path::new("-") { "stdin".into() } else { path.display().to_string() };
    Ok(Source::from_bytes(name, &read_bytes(path, room)?.ok_or_else(too_large)?)?)
}

pub fn read(path: &Path) -> Result<Source> {
    read_within(path, MAX_BYTES)
}

/// A token, key or password, without the line break that editors add.
pub fn read_secret(path: &Path) -> Result<String> {
    let source = read(path)?;
    ensure!(!source.text.trim().is_empty(), "{} is empty", source.name);
    Ok(source.text.trim().into())
}

/// Files as they are, and from each folder the YAML and JSON files at any depth that are not hidden.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let (mut sources, mut room) = (Vec::new(), MAX_BYTES);
    for path in paths {
        let files = if path.is_dir() { files_in(path)? } else { vec![path.clone()] };
        ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());
        for file in files {
            let source = read_within(&file, room)?;
            room = room.saturating_sub(source.text.len());
            sources.push(source);
        }
    }
    Ok(sources)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    // Ignore files are not consulted: a deny must not drop out because of one.
    let mut walk = ignore::WalkBuilder::new(folder);
    let mut files = Vec::new();
    for entry in walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_path(Path::cmp).build() {
        let path = entry?.into_path();
        let is_data = path
            .extension()
            .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)));
        files.extend((is_data && path.is_file()).then_some(path));
    }
    Ok(files)
}

/// Prints the problems, and fails if any is an error.
pub fn report(problems: &[Problem]) -> Result<()> {
    problems.iter().for_each(say);
    match problems.iter().filter(|problem| problem.is_error()).count() {
        0 => Ok(()),
        1 => bail!("the input has an error, and nothing was done"),
        count => bail!("the input has {count} errors, and nothing was done"),
    }
}

/// The files as a policy of their own. Every error is reported at once.
pub fn policy(paths: &[PathBuf]) -> Result<(Policy, Bundle)> {
    let bundle = Bundle::load(sources(paths)?);
    let policy = Policy::compile(bundle.objects.clone(), Facts::default());
    report(&bundle.report(policy.errors().iter().cloned()))?;
    // Otherwise a failed `kustomize build | keelward lint -f -` would pass.
    ensure!(!bundle.objects.is_empty(), "there are no objects in the input");
    Ok((policy, bundle))
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write_file(path: &Path, contents: &str, mode: u32) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(contents.as_bytes())?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn key_value(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

/// A time, a date (its start, in UTC), or a length of time ago.
pub fn moment(text: &str) -> Result<Timestamp> {
    let ago = || text.parse::<Duration>().ok().map(|ago| Timestamp::now() - ago.signed());
    let date = || Some(text.parse::<jiff::civil::DateTime>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
    text.parse().ok().or_else(ago).or_else(date).context("write it like 2h, 7d, 2031-01-01 or 2031-01-01T09:00:00Z")
}
