//! The records of agents and replicas, for the switchboard.

use std::{net::IpAddr, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use keelward_authority::{AgentKey, Cluster, Permit, Result, SystemActor, actions::ConnectAgent};
use keelward_fleet::{AgentRegistry, BoxError, Replica};
use keelward_store::{Folder, Note};
use keelward_tunnel::{Socket, client_builder, dial, protocol::Hello};

use crate::control::{Control, GATEWAY_SERVER_NAME, GatewayAddress};

/// Keeps agents' keys in the ledger, and the list of replicas among the notes.
pub struct StoredAgents {
    control: Arc<Control>,
    actor: SystemActor,
}

impl StoredAgents {
    /// Takes the actor for [`SystemJob::Agents`](keelward_authority::SystemJob::Agents).
    pub fn new(control: Arc<Control>, actor: SystemActor) -> Self {
        Self { control, actor }
    }

    fn own_note(&self) -> Note<Replica> {
        Note::new(Folder::Replica, &self.control.authority().settings().replica)
    }

    async fn check(&self, name: &str, hello: Option<&Hello>, client: IpAddr) -> Result<Permit<ConnectAgent>> {
        let Some(hello) = hello else { return Err(ConnectAgent::unknown(name)) };
        let operation = self.actor.operation_for("connect an agent", client);
        // Only a token that counts waits its turn at the ledger.
        let state = operation.state()?;
        if let Some(cluster) = state.records.clusters.get(name)
            && state.enrols(cluster, &hello.enrolment, Timestamp::now())
            && let Some(key) = hello.keys.first()
        {
            let ledger = self.control.ledger();
            ledger
                .change(&operation, |draft| draft.enrol_agent(&cluster.name, &hello.enrolment, key, &hello.cluster_uid))
                .await?;
        }
        ConnectAgent::permit(&operation, &operation.state()?, name, &hello.keys, &hello.cluster_uid, &hello.host)
    }
}

#[async_trait]
impl AgentRegistry for StoredAgents {
    async fn admit(&self, cluster: &str, hello: Option<&Hello>, client: IpAddr) -> Result<Permit<ConnectAgent>> {
        let admitted = self.check(cluster, hello, client).await;
        admitted.map_err(|error| self.control.identity().record_failure(None, "agent/connect", Some(client), error))
    }

    async fn replace_key(
        &self,
        permit: &Permit<ConnectAgent>,
        old: &AgentKey,
        key: &str,
        generation: Timestamp,
    ) -> Result<()> {
        let operation = self.actor.operation("replace the key of an agent");
        self.control.ledger().change(&operation, |draft| draft.replace_agent_key(permit, old, key, generation)).await?;
        Ok(())
    }

    async fn last_attended(&self, clusters: &[&Cluster]) -> Result<Vec<Timestamp>> {
        let statuses = self.control.cluster_statuses(clusters).await?;
        Ok(statuses.iter().zip(clusters).map(|(status, cluster)| status.last_attended(cluster)).collect())
    }

    async fn announce(&self, own: &Replica) -> Result<()> {
        Ok(self.control.store().put_note(&self.own_note(), own, Replica::LIFE).await?)
    }

    async fn withdraw(&self) -> Result<()> {
        self.control.store().take_note(&self.own_note()).await?;
        Ok(())
    }

    async fn replicas(&self) -> Result<Vec<Replica>> {
        Ok(self.control.store().notes_in(Folder::Replica).await?.into_values().collect())
    }

    async fn dial_replica(&self, address: &str, path: &str, token: &str) -> Result<Socket, BoxError> {
        let replica = GatewayAddress { address: address.into(), ca: self.control.gateway().ca.clone() };
        let client = replica.lead_here(client_builder())?.build()?;
        Ok(dial(&client, &format!("https://{GATEWAY_SERVER_NAME}{path}"), token).await?)
    }
}
