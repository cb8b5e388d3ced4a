//! Keeping one cluster connected: its watches, its ceiling, its ConfigMap and its tokens.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use http::Method;
use jiff::Timestamp;
use keelward_authority::{Ask, Authority, Error};
use keelward_fleet::{Account, Connection, Credentials, Failure, Link, call};
use keelward_policy::{catalogue::Permission, rbac::Id};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    ACTOR,
    install::{ensure, found},
    manifest::config_map,
    mirror::Mirror,
    objects::{Found, Kind},
    tokens,
};

const PROBE_INTERVAL: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
/// Every replica has picked up new tokens well within this time.
const HANDOVER: Duration = Duration::from_secs(8);
const CHORE_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Contact {
    /// What the installed ClusterRole holds, wildcards unexpanded. It is kept through an outage.
    pub ceiling: Option<Arc<BTreeSet<Permission>>>,
    /// Why the projector cannot work.
    pub outage: Option<Failure>,
    /// Why the gateway cannot.
    pub gateway_fault: Option<Failure>,
    /// The generation of the credentials with which this was learned.
    pub generation: Option<Timestamp>,
}

pub(crate) struct Upkeep<'a> {
    pub authority: &'a Arc<Authority>,
    pub link: &'a Link,
    pub mirror: &'a Mirror,
    pub contact: &'a watch::Sender<Contact>,
}

impl Upkeep<'_> {
    /// Runs for ever.
    pub async fn run(&self) {
        let (mut connections, mut pause) = (self.link.connection.subscribe(), Duration::ZERO);
        loop {
            let began = Instant::now();
            connections.mark_unchanged();
            let connection = self.link.connected().await;
            let generation = connection.as_ref().ok().map(|connection| connection.credentials.generation);
            let failure = match connection {
                Err(failure) => Some(failure),
                Ok(connection) => tokio::select! {
                    failure = self.mirror.follow(&connection.client) => Some(failure),
                    failure = self.attend(&connection) => Some(failure),
                    _ = connections.wait_for(|new| new.as_ref().is_some_and(|new| !Arc::ptr_eq(new, &connection))) => None,
                },
            };
            self.mirror.seen.lock().is_live = false;
            // The authorizer may not have heard of a new installation yet, so a first refusal is only retried.
            pause = if began.elapsed() > CHORE_INTERVAL || failure.is_none() { Duration::ZERO } else { pause };
            if pause > Duration::from_millis(250) || failure.as_ref().is_none_or(|failure| failure.code() != Some(403))
            {
                self.update(|contact| {
                    contact.outage = failure.clone();
                    if failure.is_some() {
                        contact.generation = generation;
                    }
                });
            }
            if failure.is_some() {
                pause = (pause * 2).clamp(Duration::from_millis(250), Duration::from_secs(4));
                let _ = timeout(pause, connections.changed()).await;
            }
        }
    }

    fn update(&self, edit: impl FnOnce(&mut Contact)) {
        self.contact.send_if_modified(|contact| {
            let before = contact.clone();
            edit(contact);
            before != *contact
        });
    }

    /// Runs until the cluster fails a probe.
    async fn attend(&self, connection: &Connection) -> Failure {
        let gateway = match connection.credentials.client(Account::Gateway) {
            Ok(client) => client,
            Err(failure) => return failure,
        };
        let probes = async {
            loop {
                let silent = || Failure::Unreachable(format!("no answer in {} seconds", PROBE_TIMEOUT.as_secs()));
                if let Err(failure) =
                    timeout(PROBE_TIMEOUT, self.probe(connection, &gateway)).await.unwrap_or_else(|_| Err(silent()))
                {
                    return failure;
                }
                sleep(PROBE_INTERVAL).await;
            }
        };
        let chores = async {
            sleep(HANDOVER).await;
            loop {
                let config_map = config_map(&self.link.name, self.authority.settings());
                let done = tokio::try_join!(
                    tokens::revoke_older(&connection.client, &connection.credentials),
                    ensure(&connection.client, &config_map)
                );
                self.complain("tidying", done.map(drop).map_err(Error::from));
                sleep(CHORE_INTERVAL).await;
            }
        };
        let renewals = async {
            let mut changes = self.authority.changes();
            loop {
                self.complain("renewing its tokens", self.renew(connection, &gateway).await);
                let _ = timeout(PROBE_INTERVAL, changes.changed()).await;
            }
        };
        tokio::select! { failure = probes => failure, never = chores => never, never = renewals => never }
    }

    fn complain(&self, doing: &str, result: Result<(), Error>) {
        if let Err(error) = result {
            tracing::warn!(cluster = %self.link.name, %error, "{doing} failed");
        }
    }

    async fn probe(&self, connection: &Connection, gateway: &kube::Client) -> Result<(), Failure> {
        let path = Kind::ClusterRole.path(&Id { namespace: None, name: Account::Projector.name().into() });
        let role = found(call(&connection.client, Method::GET, &path, &Value::Null).await)?;
        let cells = role.and_then(|role| serde_json::from_value::<Found>(role).ok()).unwrap_or_default().cells();
        let ceiling = cells.into_iter().filter(|(_, name)| name.is_none()).map(|(permission, _)| permission).collect();
        // Any request shows whether a token is accepted, and this one needs no right.
        let gateway_fault = call(gateway, Method::GET, "/version", &Value::Null)
            .await
            .err()
            .filter(|failure| failure.code() == Some(401));
        let generation = Some(connection.credentials.generation);
        self.update(|contact| {
            *contact = Contact { ceiling: Some(Arc::new(ceiling)), outage: None, gateway_fault, generation }
        });
        Ok(())
    }

    /// Renews each token at half its life, or on request replaces both and their anchors.
    async fn renew(&self, connection: &Connection, gateway: &kube::Client) -> Result<(), Error> {
        let (state, old) = (self.authority.state()?, &connection.credentials);
        let Some(cluster) = state.cluster(&self.link.name) else { return Ok(()) };
        let rotate = old.generation < cluster.credentials_at;
        if !rotate && Timestamp::now() < old.gateway.renew_at().min(old.projector.renew_at()) {
            return Ok(());
        }
        let (store, row) = (self.authority.store(), Credentials::row(&cluster.name));
        if store.sealed(&row).await?.as_ref() != Some(&connection.sealed) {
            return Ok(());
        }
        let (gateway, projector) = if rotate {
            (
                tokens::fresh(&connection.client, Account::Gateway).await?,
                tokens::fresh(&connection.client, Account::Projector).await?,
            )
        } else {
            tokio::try_join!(
                tokens::request(gateway, Account::Gateway, old.gateway.anchor.clone()),
                tokens::request(&connection.client, Account::Projector, old.projector.anchor.clone()),
            )?
        };
        let operation = self.authority.operation_of(ACTOR, "renew", None);
        let _permit = operation
            .write(
                &state,
                Ask::Own {
                    action: if rotate { "cluster/rotate" } else { "cluster/renew" },
                    name: "",
                    cluster: &cluster.name,
                },
            )
            .await?;
        let new = Credentials { gateway, projector, generation: cluster.credentials_at, ..old.clone() };
        store.swap_sealed(&row, &connection.sealed, &store.seal_for_gateway(&row, &new).await?).await?;
        Ok(())
    }
}
