//! What every handler is given.

use std::{net::IpAddr, sync::Arc};

use keelward_authority::{Caller, CallerVerifier, Result, TokenAudience};
use keelward_control::Control;
use keelward_identity::Identity;

use super::bodies::Turns;
use crate::graphql::schema::Schema;

/// The address that a request came from. The server puts it in each request's extensions.
#[derive(Debug, Clone, Copy)]
pub struct ClientAddress(pub IpAddr);

/// The state of the router.
#[derive(Clone)]
pub struct RouterState {
    pub(super) control: Arc<Control>,
    pub(super) schema: Schema,
    pub(super) turns: Arc<Turns>,
}

impl RouterState {
    pub(super) fn identity(&self) -> &Arc<Identity> {
        self.control.identity()
    }

    /// The holder of a token that is meant for the API.
    pub(super) async fn authenticate(&self, token: Option<&str>, client: IpAddr) -> Result<Caller> {
        self.identity().clone().authenticate(token, TokenAudience::Api, Some(client)).await
    }
}
