//! Turning the chart that a user names into what the server needs to deploy it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use keelward_policy::syntax::Name;

use crate::{client::graphql::helm::ChartInput, input};

const MAX_ARCHIVE_BYTES: usize = 10 << 20;

/// Finds a chart, which is tried as a folder, as an archive, and then as `REPOSITORY/NAME`.
///
/// `version` matters only for a chart from a repository.
pub fn locate(chart: &str, version: Option<String>) -> Result<ChartInput> {
    let path = Path::new(chart);
    if path.is_dir() {
        return Ok(from_archive(&package(path)?));
    }
    if path.is_file() {
        let archive = input::read_bytes(path, MAX_ARCHIVE_BYTES)?.with_context(too_large)?;
        return Ok(from_archive(&archive));
    }
    if let Some((repository, name)) = chart.split_once('/')
        && repository.parse::<Name>().is_ok()
    {
        return Ok(ChartInput { archive: None, repository: Some(repository.into()), name: Some(name.into()), version });
    }
    bail!("{chart} is no folder, archive or REPOSITORY/NAME; an admin adds repositories with `keelward helm repo add`")
}

fn from_archive(archive: &[u8]) -> ChartInput {
    ChartInput { archive: Some(BASE64_STANDARD.encode(archive)), ..ChartInput::default() }
}

fn too_large() -> String {
    format!("the chart is over the limit of {} MiB", MAX_ARCHIVE_BYTES >> 20)
}

/// Packs a chart's folder as a gzipped tar, without `.git` and without what `.helmignore` names.
fn package(folder: &Path) -> Result<Vec<u8>> {
    ensure!(folder.join("Chart.yaml").is_file(), "{} has no Chart.yaml", folder.display());
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .follow_links(true)
        .add_custom_ignore_filename(".helmignore")
        .filter_entry(|entry| entry.file_name() != ".git");

    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for entry in walk.build() {
        let path = entry?.into_path();
        if !path.is_file() {
            continue;
        }
        let name_in_archive = Path::new("chart").join(path.strip_prefix(folder)?);
        archive.append_path_with_name(&path, name_in_archive)?;

        let compressed_so_far = archive.get_ref().get_ref().len();
        ensure!(compressed_so_far <= MAX_ARCHIVE_BYTES, "{}", too_large());
    }
    Ok(archive.into_inner()?.finish()?)
}
