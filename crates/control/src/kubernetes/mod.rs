//! Reading, watching and changing objects in a cluster, as the caller. These are methods of
//! [`Relay`](crate::relay::Relay).

mod apply;
mod change;
mod list;
mod read;
mod streams;

pub use list::{LARGEST_PAGE, Page};
pub use streams::Logs;
