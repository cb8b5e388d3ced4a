//! What the user gives a command: files, folders and stdin, and the small values that are typed as arguments.

mod arguments;
mod files;
mod policy;

pub use self::{
    arguments::{key_value, moment},
    files::{read, read_bytes, read_secret, sources, write_file},
    policy::{LoadedPolicy, load_policy, report},
};
