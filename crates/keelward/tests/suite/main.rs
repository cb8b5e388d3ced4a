//! The real binary, against real clusters, clients, databases and providers.

#![allow(clippy::unwrap_used)]

mod across;
mod administering;
mod adoption;
mod agent_keys;
mod agent_limits;
mod agent_replicas;
mod agents;
mod api;
mod audit;
mod automation;
mod can_i;
mod clocks;
mod clusters;
mod command_line;
mod creation;
mod decisions;
mod differential;
mod direct;
mod faults;
mod gitops;
mod grants;
mod helm;
mod inventory;
mod kit;
mod kubectl;
mod lag;
mod load;
mod notifications;
mod promises;
mod requests;
mod routes;
mod schemas;
mod seal_faults;
mod seal_schema;
mod seals;
mod secrets;
mod server;
mod sign_in;
mod streams;
mod teams;
