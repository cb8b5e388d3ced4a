//! `keelward init`: a policy repository to start from.
use std::{fs, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::Context;
use crate::input::write_file;

/// Each file's path in the new repository, and its text.
const FILES: [(&str, &str); 6] = [
    ("README.md", include_str!("../../starter/README.md")),
    ("policy/company.yaml", include_str!("../../starter/company.yaml")),
    ("policy/teams.yaml", include_str!("../../starter/teams.yaml")),
    ("policy/ci.yaml", include_str!("../../starter/ci.yaml")),
    ("tests/cases.yaml", include_str!("../../starter/cases.yaml")),
    (".github/workflows/policy.yaml", include_str!("../../starter/workflow.yaml")),
];

#[derive(clap::Args)]
pub struct Options {
    /// Where to write it. No file that exists is replaced
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
}

impl Options {
    /// Writes every file or, if any is in the way, none.
    pub fn run(self, context: &Context) -> Result<()> {
        let paths = FILES.map(|(path, _)| self.folder.join(path));
        let taken = paths.iter().filter(|path| path.symlink_metadata().is_ok()).map(|path| path.display()).join(", ");
        ensure!(taken.is_empty(), "nothing was written, because this would replace {taken}; name another folder");

        for folder in paths.iter().filter_map(|path| path.parent()) {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        for (path, (_, text)) in paths.iter().zip(FILES) {
            write_file(path, text, 0o644)?;
        }
        context.output.show(&json!({"files": paths}), |_| {
            let written = paths.iter().map(|path| format!("wrote {}", path.display())).join("\n");
            format!("{written}\n{} says what to fill in", paths[0].display())
        })
    }
}
