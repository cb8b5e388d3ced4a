//! Reading, watching and changing objects in a cluster, as the caller. These are methods of
//! [`Relay`](crate::relay::Relay).

mod apply;
mod change;
mod list;
mod read;
mod streams;
mod table;

pub use list::{LARGEST_PAGE, Page};
pub use streams::Logs;
pub use table::PRINTED;
