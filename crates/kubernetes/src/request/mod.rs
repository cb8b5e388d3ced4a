//! What a request asks for, derived as kube-apiserver derives it. Where the two could differ, it is refused.

mod api_request;
mod escaping;
mod parser;
mod query;
mod target;
#[cfg(test)]
mod tests;

pub use api_request::ApiRequest;
pub use parser::parse;
pub use query::{is_true, only_value, values, with_parameter, without_parameters};
pub use target::{Ambiguity, Attributes, Target};
