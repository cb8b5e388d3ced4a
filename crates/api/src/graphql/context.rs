//! What every resolver starts from.

use std::{fmt::Display, net::IpAddr, str::FromStr, sync::Arc};

use async_graphql::Context;
use itertools::Itertools;
use keelward_authority::{Caller, Error, Operation, Result};
use keelward_control::{Control, relay::Relay};
use keelward_policy::{
    object::{Key, Kind},
    syntax::Reference,
};

use crate::services::Services;

/// The complexity of a field that goes to a cluster or reads a whole table.
pub(crate) const COSTLY: usize = 50;

/// Who sent a GraphQL request.
#[derive(Clone)]
pub(crate) struct Sender {
    pub caller: Caller,
    pub client: IpAddr,
}

pub(crate) trait Begin {
    fn services(&self) -> Result<&Services>;

    /// Begins the operation of the field being resolved. Each call gives a new request ID.
    fn operation(&self) -> Result<Operation>;

    fn control(&self) -> Result<&Arc<Control>> {
        Ok(&self.services()?.control)
    }

    /// Begins the field's operation, in one cluster.
    fn relay(&self, cluster: &str) -> Result<Relay> {
        Relay::new(self.control()?, self.operation()?, cluster)
    }
}

impl Begin for Context<'_> {
    fn services(&self) -> Result<&Services> {
        self.data_opt().ok_or_else(|| Error::internal("the schema has no services"))
    }

    fn operation(&self) -> Result<Operation> {
        let Some(Sender { caller, client }) = self.data_opt() else {
            return Err(Error::Unauthenticated("no token was given".into()));
        };
        let document = &self.query_env;
        let sort = document.operation.node.ty.to_string();
        let words = [&*sort, document.operation_name.as_deref().unwrap_or_default(), &self.item.node.name.node];
        let name = words.iter().filter(|word| !word.is_empty()).join(" ");

        let operation = Operation::new(self.control()?.authority(), caller.clone(), name, Some(*client));
        tracing::Span::current().record("request_id", operation.request_id());
        Ok(operation)
    }
}

/// Reads an optional argument.
pub(crate) fn parse<T: FromStr<Err: Display>>(text: Option<String>) -> Result<Option<T>> {
    text.map(|text| text.parse().map_err(Error::bad_input)).transpose()
}

/// Reads `name` or `namespace/name` as the key of an object.
pub(crate) fn key(kind: Kind, reference: &str) -> Result<Key> {
    let Reference { namespace, name } = reference.parse()?;
    Ok(Key::new(kind, namespace, name))
}
