//! Between the store and the data plane, which knows no database.
//!
//! A process that runs only the API has no link to any cluster. It reads what the projector and the gateways of other
//! processes have published here.

mod agents;
mod credentials;
mod recordings;
mod reports;
mod streams;

pub use agents::StoredAgents;
pub use credentials::SealedCredentials;
pub use recordings::StoredRecordings;
pub use reports::StoredReports;
pub use streams::{open_streams, publish_streams};
