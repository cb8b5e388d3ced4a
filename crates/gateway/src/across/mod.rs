//! `kubectl get -A` for a person who may see only some namespaces, or only some names.
//!
//! The authority says which [portion](keelward_authority::routing::Portion) is theirs. It is cut into `parts`, each of
//! which is a request with a permit of its own. `list` joins their answers at one `resourceVersion`, and `watch` merges
//! their events. `version` keeps a client from going on where it would miss something.

mod list;
mod parts;
mod serve;
mod version;
mod watch;

pub(crate) use parts::{first_part, portion};
pub(crate) use serve::{PARTIAL, answer};
pub(crate) use version::{continues_a_portion, expired};
