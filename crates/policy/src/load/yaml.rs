//! YAML and JSON, under limits.

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options, UserMessageFormatter, budget::BudgetBreach};

use super::{MAX_BYTES, MAX_OBJECTS, Source, locate, too_many};
use crate::{Invalid, Problem};

const MAX_DEPTH: usize = 32;
/// The schema in a CustomResourceDefinition takes two levels for each of its own.
const MAX_MANIFEST_DEPTH: usize = 128;
const MAX_NODES: usize = 8_000_000;
const MAX_ALIASED_NODES: usize = 1_000_000;

fn options(max_depth: usize, duplicate_keys: DuplicateKeyPolicy) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: max_depth,
            max_documents: 2 * MAX_OBJECTS,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_aliases: MAX_ALIASED_NODES,
            max_merge_keys: MAX_OBJECTS,
            max_total_scalar_bytes: MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        duplicate_keys: duplicate_keys,
        emit_comments: false,
        strict_booleans: true,
        with_snippet: false,
    }
}

/// The documents of any YAML or JSON file, under the same limits as a policy.
pub fn parse_documents<T: DeserializeOwned>(source: &Source) -> Result<Vec<T>, Box<Problem>> {
    let options = options(MAX_DEPTH, DuplicateKeyPolicy::Error);
    serde_saphyr::from_multiple_with_options(&source.text, options).map_err(|error| explain(source, &error, MAX_DEPTH))
}

/// The documents of a Kubernetes manifest. They may nest deeper, and of a repeated key the last counts, as for kubectl.
pub fn parse_manifest(source: &Source) -> Result<Vec<serde_json::Value>, Box<Problem>> {
    let options = options(MAX_MANIFEST_DEPTH, DuplicateKeyPolicy::LastWins);
    serde_saphyr::from_multiple_with_options(&source.text, options)
        .map_err(|error| explain(source, &error, MAX_MANIFEST_DEPTH))
}

fn explain(source: &Source, error: &Error, max_depth: usize) -> Box<Problem> {
    let message = match error {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested past the limit of {max_depth} levels")
        }
        Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => format!("over the limit of {MAX_NODES} YAML nodes"),
        Error::Budget { breach: BudgetBreach::Documents { .. }, .. } => too_many().message,
        _ => error.render_with_formatter(&UserMessageFormatter),
    };
    // The position is shown apart.
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let position = error.location().map(|location| locate::position(source, location));
    let message = if position.is_some() { message.to_owned() } else { format!("{}: {message}", source.name) };
    Box::new(Problem { position, ..Invalid::new(message).into() })
}
