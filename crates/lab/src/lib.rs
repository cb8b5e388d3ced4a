//! What tests and benchmarks stand on. It is never part of the product, and it panics when it cannot do its job.

mod service;
pub mod world;

pub use service::{Cluster, Postgres, Provider, Service, Size, free_port, repository};
