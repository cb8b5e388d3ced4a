//! Reading and writing files. Every read has a size limit, and the path `-` means stdin.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use keelward_policy::load::{MAX_BYTES, Source, too_large};

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// Reads a file or stdin. Returns `None` if it holds more than `max_bytes`.
pub fn read_bytes(path: &Path, max_bytes: usize) -> Result<Option<Vec<u8>>> {
    let outcome = if is_stdin(path) {
        read_up_to(io::stdin(), max_bytes)
    } else {
        File::open(path).and_then(|file| read_up_to(file, max_bytes))
    };
    outcome.with_context(|| format!("cannot read {}", path.display()))
}

fn read_up_to(reader: impl Read, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    // One byte more than the limit is enough to tell that the input is over it.
    let mut bytes = Vec::new();
    reader.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Ok(None);
    }
    Ok(Some(bytes))
}

/// Reads a file or stdin as text, of at most the size that a policy may have.
pub fn read(path: &Path) -> Result<Source> {
    read_text(path, MAX_BYTES)
}

fn read_text(path: &Path, max_bytes: usize) -> Result<Source> {
    let name = if is_stdin(path) { "stdin".to_owned() } else { path.display().to_string() };
    let bytes = read_bytes(path, max_bytes)?.ok_or_else(too_large)?;
    Ok(Source::from_bytes(name, &bytes)?)
}

/// Reads a token, key or password, without the line break that editors add. An empty one is an error.
pub fn read_secret(path: &Path) -> Result<String> {
    let source = read(path)?;
    let secret = source.text.trim();
    ensure!(!secret.is_empty(), "{} is empty", source.name);
    Ok(secret.into())
}

/// Reads each named file, and from each named folder the YAML and JSON files at any depth that are not hidden.
///
/// The size limit is for all of them together.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut bytes_left = MAX_BYTES;
    for path in paths {
        let files = if path.is_dir() { data_files_in(path)? } else { vec![path.clone()] };
        ensure!(!files.is_empty(), "{} holds no .yaml, .yml or .json file", path.display());

        for file in files {
            let source = read_text(&file, bytes_left)?;
            bytes_left = bytes_left.saturating_sub(source.text.len());
            sources.push(source);
        }
    }
    Ok(sources)
}

fn data_files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    // Files such as .gitignore are not consulted: a deny must not drop out of a policy because of one.
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_path(Path::cmp);

    let mut files = Vec::new();
    for entry in walk.build() {
        let path = entry?.into_path();
        if has_data_extension(&path) && path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}

fn has_data_extension(path: &Path) -> bool {
    let Some(extension) = path.extension() else {
        return false;
    };
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Replaces a file in one step, so that no reader sees half of it. `mode` is its Unix permissions, such as `0o600`.
pub fn write_file(path: &Path, contents: &str, mode: u32) -> Result<()> {
    write_and_rename(path, contents, mode).with_context(|| format!("cannot write {}", path.display()))
}

fn write_and_rename(path: &Path, contents: &str, mode: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(contents.as_bytes())?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn input_may_reach_the_limit_but_not_pass_it() {
        assert_eq!(read_up_to("abc".as_bytes(), 3).unwrap(), Some(b"abc".to_vec()));
        assert_eq!(read_up_to("abcd".as_bytes(), 3).unwrap(), None);
    }

    #[test]
    fn a_data_file_is_known_by_its_last_extension_in_any_case() {
        for name in ["roles.yaml", "roles.YML", "teams.v2.json"] {
            assert!(has_data_extension(Path::new(name)), "{name}");
        }
        for name in ["roles.yaml.bak", "cases.jsonl", "yaml"] {
            assert!(!has_data_extension(Path::new(name)), "{name}");
        }
    }
}
