//! The server's part in installing Keelward in a cluster.

use anyhow::Result;

use super::{
    clusters::ClusterRevision,
    scalars::{DateTime, Json, StringMap},
    schema,
};
use crate::client::Client;

/// How the server is to reach a cluster directly. Whatever is `None` stays as it was.
#[derive(cynic::InputObject)]
pub struct DirectRoute {
    /// The API server's URL, if the server knows it by another than the installer does.
    pub server_address: Option<String>,
    /// The proxy's URL. An empty one removes the proxy.
    pub proxy: Option<String>,
    /// Forgets the agent, the address and the proxy that were given before.
    pub afresh: bool,
}

/// What [`Client::enrol_agent`] is told.
#[derive(cynic::QueryVariables)]
pub struct NewEnrolment<'a> {
    /// The cluster's name.
    pub name: &'a str,
    /// The labels of a new cluster, or `None` for one that is registered already.
    pub register_with: Option<&'a StringMap>,
    /// The cluster's UID and address, unless only a manifest is being printed.
    pub found: Option<Json>,
    /// Whether Keelward may administer it.
    pub administer: Option<bool>,
    /// Whether the agents run as pods.
    pub deployment: bool,
    /// Their image, or `None` for the server's choice.
    pub image: Option<&'a str>,
}

/// What to install in a cluster that is to be reached through an agent.
#[derive(cynic::QueryFragment)]
pub struct AgentInstallation {
    /// The objects, in the order in which to apply them.
    pub objects: Vec<Json>,
    /// The image of the Deployment among them.
    pub image: Option<String>,
    /// When the enrolment among them expires.
    pub expires_at: DateTime,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "NewEnrolment")]
struct EnrolMutation {
    #[arguments(
        name: $name,
        registerWith: $register_with,
        found: $found,
        administer: $administer,
        deployment: $deployment,
        image: $image,
    )]
    enrol_agent: AgentInstallation,
}

#[derive(cynic::QueryVariables)]
struct PrepareVariables<'a> {
    name: &'a str,
    uid: &'a str,
    administer: Option<bool>,
    register_with: Option<&'a StringMap>,
    route: &'a DirectRoute,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "PrepareVariables")]
struct PrepareMutation {
    #[arguments(name: $name, uid: $uid, registerWith: $register_with, administer: $administer, route: $route)]
    prepare_cluster: Vec<Json>,
}

#[derive(cynic::QueryVariables)]
struct ConnectVariables<'a> {
    name: &'a str,
    credentials: &'a str,
    register_with: Option<&'a StringMap>,
    route: &'a DirectRoute,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ConnectVariables")]
struct ConnectMutation {
    #[arguments(name: $name, credentials: $credentials, registerWith: $register_with, route: $route)]
    connect_cluster: ClusterRevision,
}

impl Client {
    /// The first half of an installation: returns the objects to create in the cluster.
    ///
    /// `register_with` holds the labels of a new cluster, and is `None` for one that is registered already.
    pub async fn prepare_cluster(
        &self,
        name: &str,
        uid: &str,
        register_with: Option<&StringMap>,
        administer: bool,
        route: &DirectRoute,
    ) -> Result<Vec<Json>> {
        let answer: PrepareMutation =
            self.mutate(PrepareVariables { name, uid, register_with, administer: Some(administer), route }).await?;
        Ok(answer.prepare_cluster)
    }

    /// The second half of an installation: hands over the ServiceAccounts' tokens and the cluster's address, as JSON.
    pub async fn connect_cluster(
        &self,
        name: &str,
        credentials: &str,
        register_with: Option<&StringMap>,
        route: &DirectRoute,
    ) -> Result<ClusterRevision> {
        let answer: ConnectMutation = self.mutate(ConnectVariables { name, credentials, register_with, route }).await?;
        Ok(answer.connect_cluster)
    }

    /// Makes a one-time enrolment for a cluster's agent, and returns the objects to create there.
    pub async fn enrol_agent(&self, enrolment: NewEnrolment<'_>) -> Result<AgentInstallation> {
        let answer: EnrolMutation = self.mutate(enrolment).await?;
        Ok(answer.enrol_agent)
    }
}
