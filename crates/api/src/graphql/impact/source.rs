//! The files that `diff` and `apply` take.

use async_graphql::InputObject;
use keelward_policy::load::Source;

/// A file of YAML or JSON.
#[derive(InputObject)]
pub struct SourceInput {
    name: String,
    text: String,
}

impl From<SourceInput> for Source {
    fn from(input: SourceInput) -> Self {
        Self::new(input.name, input.text)
    }
}
