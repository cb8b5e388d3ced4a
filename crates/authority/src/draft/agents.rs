//! Enrolling a cluster's agents, and replacing their key.

use jiff::Timestamp;
use keelward_policy::syntax::Name;

use super::{commit::SecretName, staging::Draft};
use crate::{
    Agent, AgentKey, Cluster, Error, PendingEnrolment, Permit, Result, Right, SystemJob, Verb,
    actions::{ConnectAgent, InstallPurpose},
    digest_of,
    judge::Entry,
    next_after,
};

/// An agent makes its own keys, of 64 characters. The digest of a short one could be reversed.
const SHORTEST_KEY: usize = 32;

impl Draft<'_> {
    /// Makes `token` the one with which an agent can enrol, in place of any earlier one. Returns when it expires.
    ///
    /// `found` is the cluster as the installer found it, and has no UID if only a manifest is being printed. A new
    /// cluster is registered now. One that is reached directly goes on being so until its agent has enrolled.
    pub fn offer_enrolment(&mut self, purpose: &InstallPurpose, found: Cluster, token: &str) -> Result<Timestamp> {
        let name = found.name.clone();
        let allowance = purpose.judge(&self.judge(), &name)?;
        let is_found = !found.uid.is_empty();
        purpose.check_cluster(&self.base, &name, is_found.then_some(&found.uid))?;

        let mut cluster = match purpose {
            InstallPurpose::Register(labels) => {
                Cluster { labels: labels.clone(), agent: Some(Agent::default()), ..found }
            }
            InstallPurpose::Reapply => {
                let old = self.base.find_cluster(&name)?.clone();
                // Whoever has the token will be sent everyone's requests, as at a new address.
                let allowance = self.judge().by_policy(Right::Item(Verb::Update, &old.as_item()))?;
                self.edit(allowance, format!("let a new agent speak for {name}"));
                if old.agent.is_some() && is_found {
                    let Cluster { server, ca, tls_server_name, uid, .. } = found;
                    Cluster { server, ca, tls_server_name, uid, ..old }
                } else {
                    old
                }
            }
        };
        let expires_at = self.now + PendingEnrolment::LIFE;
        let holder = self.operation.principal()?.clone();
        let generation = self.base.records.generation_of(&holder);
        cluster.enrolment = Some(PendingEnrolment { digest: digest_of(token), expires_at, holder, generation });
        cluster.removing = false;
        self.edit(allowance, format!("made an enrolment for the agent of {name}")).clusters.insert(name, cluster);
        Ok(expires_at)
    }

    /// Spends an enrolment on an agent's key. From then on the cluster is reached through its agents, and any tokens
    /// that were stored for it are gone. It does nothing if the token enrols nobody, as when another agent was first.
    pub fn enrol_agent(&mut self, name: &Name, token: &str, key: &str, cluster_uid: &str) -> Result<()> {
        let Some(mut cluster) = self.base.records.clusters.get(name).cloned() else { return Ok(()) };
        if !self.base.enrols(&cluster, token, self.now) {
            return Ok(());
        }
        if cluster_uid.is_empty() || !(cluster.uid.is_empty() || cluster.uid == cluster_uid) {
            return Err(ConnectAgent::in_another_cluster(name));
        }
        self.base.check_for_twin(name, cluster_uid)?;
        let allowance = self.judge().for_job(&SystemJob::Agents, Entry::new("agent/enrol").in_cluster(name))?;

        let generation = next_after(cluster.credentials_at, self.now);
        cluster.agent = Some(Agent { key: Some(self.new_key(key, generation)?) });
        cluster.enrolment = None;
        cluster.uid = cluster_uid.into();
        cluster.proxy = None;
        cluster.has_given_address = false;
        cluster.credentials_at = generation;
        cluster.supplied_at = Some(generation);
        self.edit(allowance, "").clusters.insert(name.clone(), cluster);
        self.set_secret(SecretName::Cluster(name.clone()), None);
        Ok(())
    }

    /// Takes a new key from an agent that is connected, in place of `old`. `generation` is the record's
    /// `credentials_at` when the agent was asked. It does nothing if another agent has been quicker.
    pub fn replace_agent_key(
        &mut self,
        permit: &Permit<ConnectAgent>,
        old: &AgentKey,
        key: &str,
        generation: Timestamp,
    ) -> Result<()> {
        let name = &permit.cluster.name;
        let Some(mut cluster) = self.base.records.clusters.get(name).cloned() else { return Ok(()) };
        if cluster.agent_key() != Some(old) {
            return Ok(());
        }
        let new = self.new_key(key, generation)?;
        if new.digest == old.digest {
            return Err(Error::bad_input("the agent's new key is its old one"));
        }
        let action = if generation > old.generation { "cluster/rotate" } else { "cluster/renew" };
        let allowance = self.judge().for_job(&SystemJob::Agents, Entry::new(action).in_cluster(name))?;
        cluster.agent = Some(Agent { key: Some(new) });
        self.edit(allowance, "the key of its agents").clusters.insert(name.clone(), cluster);
        Ok(())
    }

    fn new_key(&self, key: &str, generation: Timestamp) -> Result<AgentKey> {
        if key.len() < SHORTEST_KEY {
            return Err(Error::bad_input(format!("an agent's key must have {SHORTEST_KEY} characters or more")));
        }
        Ok(AgentKey { digest: digest_of(key), issued_at: self.now, generation })
    }
}
