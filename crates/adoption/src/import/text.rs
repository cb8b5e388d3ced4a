//! The names of a draft's objects, and the lists in its notes.

use itertools::Itertools;
use keelward_policy::syntax::Name;
use uuid::Uuid;

/// Turns any text into a valid Keelward name. RBAC allows names such as `system:basic-user`, which Keelward does not.
///
/// A name that had to be altered ends in a digest of the original, so that two never become one.
pub(super) fn valid_name(original: &str) -> String {
    const CHARACTERS_KEPT: usize = 200;
    if original.parse::<Name>().is_ok() {
        return original.to_owned();
    }

    let plain: String =
        original.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(CHARACTERS_KEPT).collect();
    let plain = plain.trim_matches('-');
    let digest = Uuid::new_v5(&Uuid::NAMESPACE_OID, original.as_bytes()).as_fields().0;
    if plain.is_empty() { format!("{digest:08x}") } else { format!("{plain}-{digest:08x}") }
}

/// The first few items and a count of the rest, such as `a, b, c, d and 2 more`.
pub(super) fn short_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 4;
    let texts = items.into_iter().map(|item| item.to_string()).collect_vec();
    if texts.len() <= SHOWN {
        return texts.join(", ");
    }
    format!("{} and {} more", texts[..SHOWN].join(", "), texts.len() - SHOWN)
}
