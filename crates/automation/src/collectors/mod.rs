//! Scrapers, topologies and canaries. Each owns the items that have it as their `agent`, and no others.

mod collector;
pub(crate) mod pass;
pub(crate) mod schedule;
mod sources;
#[cfg(test)]
mod tests;
