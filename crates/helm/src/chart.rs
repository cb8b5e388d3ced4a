//! How a caller names a chart.

use base64::{Engine, prelude::BASE64_STANDARD};
use keelward_authority::{Error, Result};
use keelward_policy::syntax::Name;

const LARGEST_ARCHIVE: usize = 10 << 20;
const LONGEST_VERSION: usize = 99;

/// Where a chart comes from. It is never a URL or a path of the caller's choosing.
pub enum Chart {
    /// A packaged chart that was uploaded.
    Archive(Vec<u8>),
    /// A chart in a repository on the admins' list.
    Listed {
        /// The repository's name on that list.
        repository: Name,
        /// The chart's name in the repository.
        name: Name,
        /// A version, or a range of them. Without it, Helm takes the latest.
        version: Option<String>,
    },
}

impl Chart {
    /// Reads what a caller gave: either an archive in base64, or a repository and a name.
    pub fn new(
        archive: Option<&str>,
        repository: Option<&str>,
        name: Option<&str>,
        version: Option<String>,
    ) -> Result<Self> {
        match (archive, repository, name) {
            (Some(archive), None, None) => Self::uploaded(archive),
            (None, Some(repository), Some(name)) => Self::listed(repository, name, version),
            _ => Err(Error::bad_input("a chart is either an archive, or a repository and a name")),
        }
    }

    fn uploaded(archive: &str) -> Result<Self> {
        match BASE64_STANDARD.decode(archive) {
            Ok(bytes) if bytes.len() <= LARGEST_ARCHIVE => Ok(Self::Archive(bytes)),
            _ => {
                let limit = LARGEST_ARCHIVE >> 20;
                Err(Error::bad_input(format!("a chart's archive is base64, and limited to {limit} MiB")))
            }
        }
    }

    fn listed(repository: &str, name: &str, version: Option<String>) -> Result<Self> {
        if let Some(version) = &version
            && !is_version(version)
        {
            return Err(Error::bad_input("that is not a chart version"));
        }
        Ok(Self::Listed { repository: repository.parse()?, name: name.parse()?, version })
    }
}

fn is_version(text: &str) -> bool {
    text.len() <= LONGEST_VERSION && text.chars().all(|c| c.is_ascii_alphanumeric() || ".+-^~<>=*, ".contains(c))
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_listed_chart_cannot_name_a_url_a_path_or_a_flag() {
        let cases = [
            ("acme", "shop", ">=1.4.0, <2", true),
            ("https://charts.example", "shop", "1.4.0", false),
            ("acme", "../shop", "1.4.0", false),
            ("acme", "--repo", "1.4.0", false),
            ("acme", "shop", "1.4.0/..", false),
        ];
        check_each(cases, |(repository, name, version, is_accepted)| {
            let chart = Chart::new(None, Some(repository), Some(name), Some(version.into()));
            assert_eq!(chart.is_ok(), is_accepted);
        });
    }

    #[test]
    fn a_chart_has_exactly_one_source() {
        assert!(matches!(Chart::new(Some("YWJj"), None, None, None), Ok(Chart::Archive(bytes)) if bytes == b"abc"));
        assert!(Chart::new(Some("YWJj"), Some("acme"), Some("shop"), None).is_err());
        assert!(Chart::new(None, Some("acme"), None, None).is_err());
    }
}
