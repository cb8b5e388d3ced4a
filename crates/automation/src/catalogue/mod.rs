//! Configs, components and checks. A search shows only what the engine lets its caller read.

pub(crate) mod entry;
pub(crate) mod service;
pub(crate) mod storage;
#[cfg(test)]
mod tests;

pub use entry::{Entry, check_catalogue_item};
pub use service::{delete, push, search, view};
pub use storage::{Page, PageRequest};
