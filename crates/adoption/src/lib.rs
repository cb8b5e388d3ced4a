//! Starting from the RBAC that a cluster already has. Nothing here does I/O.

mod import;
mod parts;
mod routes;
mod scan;
mod stock;
mod survey;

pub use import::{Draft, ImportOptions, import};
pub use routes::Power;
pub use scan::{Finding, scan};
pub use survey::{Survey, is_system, read_export};
