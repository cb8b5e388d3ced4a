//! From a Kubernetes request to its action and place. The gateway, the guard, `can-i`, the recheck of an open stream
//! and the API all come through here, so they cannot disagree.

mod backing;
mod managed;
mod portion;
mod restart;
mod routed;
mod stock_roles;

pub use backing::Backing;
pub use portion::{Portion, Shown};
pub use routed::{Routed, ServingMode, VisibleNamespaces};
pub use stock_roles::BindableRole;
