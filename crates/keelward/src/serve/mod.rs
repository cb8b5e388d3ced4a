//! `keelward serve`: the parts, wired together.

mod console;
pub mod data;
mod front;
mod hangup;
mod listen;
mod logging;
mod metrics;
mod options;
mod parts;
mod run;
mod tls;

pub use options::{Options, VARIABLES};
pub use run::run;
