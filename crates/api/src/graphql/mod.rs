//! The schema. `docs/schema.graphql` is its printed form, and a test keeps that current.

mod audit;
mod automation;
mod clusters;
mod guardrails;
mod helm;
mod identity;
mod impact;
mod kubernetes;
mod objects;
mod policy;
mod requests;
mod review;
mod subscriptions;

use std::{net::IpAddr, sync::Arc};

use async_graphql::{Context, MergedObject, SDLExportOptions, SchemaBuilder};
use keelward_authority::{Caller, Error, Operation, Result, State};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Api, relay::Relay};

#[derive(MergedObject, Default)]
pub struct Query(
    identity::IdentityQuery,
    policy::PolicyQuery,
    review::ReviewQuery,
    impact::ImpactQuery,
    clusters::ClusterQuery,
    requests::RequestQuery,
    audit::AuditQuery,
    kubernetes::KubernetesQuery,
    helm::HelmQuery,
    automation::AutomationQuery,
);

#[derive(MergedObject, Default)]
pub struct Mutation(
    identity::IdentityMutation,
    policy::PolicyMutation,
    clusters::ClusterMutation,
    requests::RequestMutation,
    kubernetes::KubernetesMutation,
    helm::HelmMutation,
    automation::AutomationMutation,
);

pub type Schema = async_graphql::Schema<Query, Mutation, subscriptions::Subscription>;

fn builder() -> SchemaBuilder<Query, Mutation, subscriptions::Subscription> {
    guardrails::install(Schema::build(Query::default(), Mutation::default(), subscriptions::Subscription))
}

pub(crate) fn schema(api: Arc<Api>) -> Schema {
    builder().data(api).finish()
}

pub fn sdl() -> String {
    builder().finish().sdl_with_options(SDLExportOptions::new().prefer_single_line_descriptions())
}

/// Who sent a GraphQL request.
#[derive(Clone)]
pub(crate) struct Sender {
    pub caller: Caller,
    pub client: IpAddr,
}

/// What every resolver starts from.
trait Begin {
    fn api(&self) -> Result<&Arc<Api>>;

    /// The operation of the field being resolved.
    fn operation(&self) -> Result<Operation>;

    fn begin(&self) -> Result<(Operation, Arc<State>)> {
        Ok((self.operation()?, self.api()?.authority.state()?))
    }

    fn relay(&self, cluster: &str) -> Result<Relay> {
        Relay::new(self.api()?, self.operation()?, cluster)
    }
}

impl Begin for Context<'_> {
    fn api(&self) -> Result<&Arc<Api>> {
        self.data_opt().ok_or_else(|| Error::internal("the schema has no services"))
    }

    fn operation(&self) -> Result<Operation> {
        let Sender { caller, client } =
            self.data_opt().ok_or_else(|| Error::Unauthenticated("no token was given".into()))?;
        let document = &self.query_env;
        let name = [
            &*document.operation.node.ty.to_string(),
            document.operation_name.as_deref().unwrap_or_default(),
            &self.item.node.name.node,
        ];
        Ok(self.api()?.authority.operation(
            caller.clone(),
            itertools::join(name.iter().filter(|part| !part.is_empty()), " "),
            Some(*client),
        ))
    }
}

/// Declares GraphQL types that have the JSON shape of types in crates that know nothing of GraphQL.
macro_rules! views {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? })+) => {$(
        #[derive(Debug, Default, async_graphql::SimpleObject, serde::Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type),+ }
    )+};
}
use views;

fn view<V: DeserializeOwned>(value: impl Serialize) -> Result<V> {
    serde_json::to_value(value).and_then(serde_json::from_value).map_err(Error::internal)
}

fn parse<T: std::str::FromStr<Err: std::fmt::Display>>(text: Option<String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(Error::bad_input)).transpose()
}

/// The complexity of a field that goes to a cluster or reads a whole table.
const COSTLY: usize = 50;
