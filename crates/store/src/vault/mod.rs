//! Secrets at rest.
//!
//! **A stolen database or backup.** Every secret is sealed, and the keys are kept elsewhere. There are two formats,
//! told apart by their first word. `v1.<nonce and ciphertext>` is ChaCha20-Poly1305 under the encryption key.
//!
//! **A broken-into API process.** Cluster credentials have the other format, `c1.<encapsulated key and ciphertext>`,
//! which is HPKE to the public half of the [`ClusterKey`]. So an API process can store one, and can never open one.
//!
//! **A secret moved to another row.** Each is bound to its row's name, so one cannot be passed off as another.

pub(crate) mod cluster_key;
pub(crate) mod keyring;
pub(crate) mod rows;
pub(crate) mod sealed;

pub use cluster_key::ClusterKey;
pub use keyring::Keyring;
pub use sealed::Sealed;
