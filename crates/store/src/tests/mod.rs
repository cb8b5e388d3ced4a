//! Every test here that needs a database runs on SQLite and on PostgreSQL.

mod audit;
mod backup;
mod catalogue;
mod fixtures;
mod ledger;
mod notes;
mod postgres_url;
mod revisions;
mod tokens;
mod vault;
