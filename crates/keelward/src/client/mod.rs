//! Talking to a Keelward server.
//!
//! A [`Connection`] holds the flags that say which server to use. It gives a [`Server`], which is enough to sign in,
//! and a [`Client`], which also has a token. Each operation of the API is a method of `Client`, in [`graphql`].

mod connection;
mod error;
pub mod graphql;
pub mod saved;
mod server;

pub use self::{
    connection::Connection,
    error::ApiError,
    server::{Client, Server},
};
