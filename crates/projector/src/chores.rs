//! Looking after an installation: renewing its tokens, revoking those that were replaced, and keeping its ConfigMap
//! current. A chore that finds nothing to write takes no permit, and so leaves no audit record.

use std::time::Duration;

use jiff::Timestamp;
use keelward_authority::{
    Cluster, Permit, Result, SystemActor, Topic,
    actions::{ProjectorTask, ProjectorWrite},
    time_until,
};
use keelward_fleet::{Connection, Link, TokenFacts};
use keelward_kubernetes::installation::{Account, config_map};
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use crate::{charge::Charge, install::is_in_cluster, paths, permits::HeldPermit, tokens};

/// Every replica has picked up new tokens well within this time. The old ones must work until then.
const HANDOVER_DELAY: Duration = Duration::from_secs(8);
const TIDY_INTERVAL: Duration = Duration::from_secs(60);
/// While a renewal is due and has not been made, it is tried this often.
const RENEWAL_RETRY_DELAY: Duration = Duration::from_secs(3);

/// The permits of unfinished chores. The chores stop at each outage, and these outlast it.
#[derive(Default)]
pub(crate) struct ChorePermits {
    renewal: HeldPermit,
    revocation: HeldPermit,
    configuration: HeldPermit,
}

/// The chores of one cluster, with one set of its credentials.
pub(crate) struct Chores<'a> {
    pub charge: &'a Charge,
    pub actor: &'a SystemActor,
    pub link: &'a Link,
    pub connection: &'a Connection,
}

impl Chores<'_> {
    /// Runs for ever.
    pub async fn run(&self, permits: &mut ChorePermits) {
        let ChorePermits { renewal, revocation, configuration } = permits;
        match self.connection.tokens() {
            Some(tokens) => {
                tokio::join!(self.keep_tidying(revocation, configuration), self.keep_renewing(tokens, renewal));
            }
            // An agent renews its own tokens.
            None => self.keep_tidying(revocation, configuration).await,
        }
    }

    async fn keep_tidying(&self, revocation: &mut HeldPermit, configuration: &mut HeldPermit) {
        sleep(HANDOVER_DELAY).await;
        let mut may_have_old_tokens = true;
        loop {
            let revoking =
                async { if may_have_old_tokens { self.revoke_old_tokens(revocation).await } else { Ok(()) } };
            match tokio::try_join!(revoking, self.update_config_map(configuration)) {
                Ok(_) => {
                    // With an agent, any later anchor is that of a move back to direct, which is under way.
                    may_have_old_tokens = self.connection.tokens().is_some();
                    sleep(self.charge.paced(TIDY_INTERVAL)).await;
                }
                Err(error) => {
                    tracing::warn!(cluster = %self.link.name(), %error, "tidying failed");
                    sleep(TIDY_INTERVAL).await;
                }
            }
        }
    }

    async fn keep_renewing(&self, tokens: TokenFacts<'_>, held: &mut HeldPermit) {
        let mut changes = self.actor.authority().changes(Topic::Cluster(self.link.name().clone()));
        loop {
            match self.renew_tokens_if_due(tokens, held).await {
                Ok(()) => held.release(),
                Err(error) => tracing::warn!(cluster = %self.link.name(), %error, "renewing its tokens failed"),
            }
            let state = self.actor.authority().last_known();
            let is_due =
                state.cluster(self.link.name()).is_some_and(|cluster| self.due_renewal(tokens, cluster).is_some());
            drop(state);
            // The clock can jump, so even a renewal that is far off is looked at now and then.
            let pause = if is_due {
                RENEWAL_RETRY_DELAY
            } else {
                time_until(tokens.renew_at()).clamp(RENEWAL_RETRY_DELAY, TIDY_INTERVAL)
            };
            let _ = timeout(pause, changes.changed()).await;
        }
    }

    async fn revoke_old_tokens(&self, held: &mut HeldPermit) -> Result<()> {
        let reader = self.connection.reader(self.actor, Account::Projector);
        let anchors = tokens::list_anchors(&reader).await?;
        let replaced = match self.connection.tokens() {
            Some(tokens) => {
                let in_use = [Account::Gateway, Account::Projector].map(|account| tokens.anchor(account).name.as_str());
                tokens::replaced_anchors(&anchors, in_use)
            }
            None => anchors.into_iter().map(|anchor| anchor.name).collect(),
        };
        if !replaced.is_empty() {
            let permit = held.get_or_record(self.actor, self.link.name(), ProjectorTask::RevokeOldTokens).await?;
            let writer = self.charge.writer(self.connection, &permit, Account::Projector)?;
            for name in replaced {
                writer.delete(&paths::secret(&name)).instrument(permit.operation().span()).await?;
            }
        }
        held.release();
        Ok(())
    }

    async fn update_config_map(&self, held: &mut HeldPermit) -> Result<()> {
        let reader = self.connection.reader(self.actor, Account::Projector);
        let path = paths::config_map();
        let wanted = config_map(self.link.name(), self.actor.authority().settings().issuer());
        if !is_in_cluster(&reader, &path, &wanted).await? {
            let permit = held.get_or_record(self.actor, self.link.name(), ProjectorTask::Configure).await?;
            let writer = self.charge.writer(self.connection, &permit, Account::Projector)?;
            writer.apply(&path, &wanted).instrument(permit.operation().span()).await?;
        }
        held.release();
        Ok(())
    }

    fn due_renewal(&self, tokens: TokenFacts, cluster: &Cluster) -> Option<ProjectorTask> {
        // The link takes a moment to notice that an agent has enrolled.
        if cluster.agent.is_some() {
            return None;
        }
        if self.connection.generation() < cluster.credentials_at {
            return Some(ProjectorTask::RotateTokens);
        }
        (Timestamp::now() >= tokens.renew_at()).then_some(ProjectorTask::RenewTokens)
    }

    /// Renews both tokens when one is at half its life, or on request replaces both and their anchors.
    async fn renew_tokens_if_due(&self, tokens: TokenFacts<'_>, held: &mut HeldPermit) -> Result<()> {
        let state = self.actor.authority().state()?;
        let Some(cluster) = state.cluster(self.link.name()) else { return Ok(()) };
        let Some(task) = self.due_renewal(tokens, cluster) else { return Ok(()) };
        // The link takes a moment to pick up tokens that have just been stored.
        if !self.link.is_newest(self.connection).await? {
            return Ok(());
        }
        let permit = held.get_or_record(self.actor, self.link.name(), task).await?;
        self.replace_tokens(tokens, &permit, cluster.credentials_at).instrument(permit.operation().span()).await
    }

    async fn replace_tokens(
        &self,
        old: TokenFacts<'_>,
        permit: &Permit<ProjectorWrite>,
        generation: Timestamp,
    ) -> Result<()> {
        let connection = self.connection;
        let as_projector = self.charge.writer(connection, permit, Account::Projector)?;
        let (gateway, projector) = if permit.task == ProjectorTask::RotateTokens {
            let gateway = tokens::request_on_new_anchor(&as_projector, Account::Gateway).await?;
            let projector = tokens::request_on_new_anchor(&as_projector, Account::Projector).await?;
            (gateway, projector)
        } else {
            let as_gateway = self.charge.writer(connection, permit, Account::Gateway)?;
            tokio::try_join!(
                tokens::request(&as_gateway, Account::Gateway, old.anchor(Account::Gateway).clone()),
                tokens::request(&as_projector, Account::Projector, old.anchor(Account::Projector).clone()),
            )?
        };
        self.link.store_tokens(permit, connection, gateway, projector, generation).await
    }
}
