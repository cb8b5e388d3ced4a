//! Using a connection. Whatever path is asked for, the request goes to the connection's URL or below it.

mod address;
pub(crate) mod call;
mod credentials;

pub use credentials::{read, reveal};
