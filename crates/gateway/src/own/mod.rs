//! What the gateway serves itself, because it takes the cluster's credentials and the API has none.

mod endpoints;
mod releases;

pub(crate) use endpoints::{PREFIX, answer};
