//! The URL of a request through a connection.

use keelward_authority::{Error, Result};
use percent_encoding::percent_decode_str;
use url::Url;

/// Joins a connection's URL, its secret path and the path that is asked for. Either path may be empty.
///
/// It refuses a path that could lead above the first two.
pub(super) fn address(url: &str, secret_path: &str, path: &str) -> Result<Url> {
    let would_leave = || Error::bad_input(format!("the path {path:?} would leave the connection's URL"));
    // A URL parser drops tabs and newlines, which could hide a dot segment.
    if has_dot_segment(path) || path.contains(char::is_control) {
        return Err(would_leave());
    }
    join(&join(url, secret_path), path).parse().map_err(|_| would_leave())
}

/// Some servers decode before they resolve dots, or take `\` or `;` for the end of a segment, so those count too.
fn has_dot_segment(reference: &str) -> bool {
    let path = match reference.split_once(['?', '#']) {
        Some((path, _query_or_fragment)) => path,
        None => reference,
    };
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    decoded.split(['/', '\\', ';']).any(|segment| matches!(segment.trim(), "." | ".."))
}

fn join(base: &str, path: &str) -> String {
    if path.is_empty() || path.starts_with('?') {
        return format!("{base}{path}");
    }
    format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use keelward_lab::check_each;
    use proptest::{
        collection, prop_assert, prop_assert_eq,
        sample::select,
        test_runner::{Config, RngSeed, TestRunner},
    };

    use super::*;

    const BASE: &str = "https://hooks.example/api";

    #[test]
    fn a_path_is_joined_below_the_secret_path() {
        let cases = [
            ("", "", "https://hooks.example/api"),
            ("", "/items/1", "https://hooks.example/api/items/1"),
            ("", "?up=../..", "https://hooks.example/api?up=../.."),
            ("s3cret/", "v1..2", "https://hooks.example/api/s3cret/v1..2"),
        ];
        check_each(cases, |(secret_path, path, expected)| {
            assert_eq!(address(BASE, secret_path, path).unwrap().as_str(), expected);
        });
    }

    #[test]
    fn a_dot_segment_is_refused_however_it_is_written() {
        assert!(address(BASE, "", "a/b").is_ok());
        check_each(["..", "a/../b", "%2e%2E/b", "a%2F..%2Fb", "a\\..\\b", "..;/b", ".\t./b", "..#"], |path| {
            assert!(matches!(address(BASE, "", path), Err(Error::BadInput(_))));
        });
    }

    #[test]
    fn an_accepted_path_stays_below_the_url() {
        let pieces = vec!["/", "\\", ".", "..", "%2e", "%2f", "?", "#", "@", ":", ";", " ", "\t", "a"];
        let config =
            Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let accepted = Cell::new(0);

        let outcome = TestRunner::new(config).run(&collection::vec(select(pieces), 0..6), |pieces| {
            if let Ok(url) = address(BASE, "", &pieces.concat()) {
                accepted.set(accepted.get() + 1);
                prop_assert_eq!(url.host_str(), Some("hooks.example"));
                prop_assert!(url.path() == "/api" || url.path().starts_with("/api/"), "{}", url);
            }
            Ok(())
        });

        outcome.unwrap();
        assert!(accepted.get() > 500);
    }
}
