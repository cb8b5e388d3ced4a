//! Playbooks, notifications and collectors, the connections that they use, and the catalogue that they fill and read.
//!
//! Each piece of automation is a principal of its own, and can do only what is bound to it. What it does takes the
//! same permits as what a person does, and reaches a cluster by the same gateway.
//!
//! **Borrowed rights.** Automation has no identity of the server's to act as. Whoever starts a playbook is checked
//! once, for starting it. Every step is then an operation of the playbook, which can be begun only with the permit for
//! that run. Its audit records name both the playbook and the starter.
//!
//! **Approving one thing and running another.** A run keeps a copy of its playbook. That copy is what runs, and the
//! run cannot be approved once the playbook differs from it.
//!
//! **Input that changes a request.** Parameters and events come from people who hold fewer rights than the automation
//! does. A template fills in values only: they are escaped in a path, and stay inside their string in JSON.
//!
//! **Credentials sent elsewhere.** A request through a connection goes to its URL or below it, and follows no
//! redirect. A credential is used only with the version of the connection that it was given for.
//!
//! **Learning what is hidden.** A search shows only what its caller may read, and a missing item is refused like a
//! hidden one. A notification is told only of what it may read.
//!
//! **Doing something twice, or for ever.** A run whose server dies is marked as interrupted, and no step is repeated.
//! A playbook cannot run itself, and a notification is not told of an event that it led to.

mod audit_feed;
mod automation;
mod background;
pub mod catalogue;
mod collectors;
pub mod connection;
mod notifications;
mod retry;
pub mod runs;
mod template;
#[cfg(test)]
mod testing;

pub use automation::Automation;
pub use catalogue::check_catalogue_item;
pub use collectors::pass::{Pass, last_pass};
