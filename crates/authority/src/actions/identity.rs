//! Making and listing tokens, and taking an identity provider's word.

use jiff::Timestamp;
use keelward_policy::syntax::{Limit, Name, Principal};

use crate::{
    Cluster, Decision, Error, Operation, Permit, Result, Right, Snapshot, SystemJob,
    actor::Actor,
    judge::{Entry, Judge},
    permit::Durability,
    scim_principal,
    token::Purpose,
};

const CREATE_ACTION: &str = "token/create";

/// To make tokens for one principal.
pub struct IssueToken {
    /// Whose tokens they are.
    pub holder: Principal,
    /// What they may be good for.
    pub purposes: Vec<Purpose>,
    /// Whether the policy allowed it, as opposed to its being the holder's own affair.
    pub is_by_policy: bool,
    /// The [generation](crate::token::Token::generation) that they belong to.
    pub generation: Timestamp,
}

impl IssueToken {
    fn own(judge: &Judge, holder: &Principal, purposes: Vec<Purpose>) -> Self {
        // The holder's own credential may come from a replica that has seen a later cutoff than this one has.
        let own = judge.operation.caller().ok().filter(|caller| caller.principal == *holder);
        let inherited = own.and_then(|caller| caller.credential.generation).unwrap_or(Timestamp::UNIX_EPOCH);
        let generation = judge.state.records.generation_of(holder).max(inherited);
        Self { holder: holder.clone(), purposes, is_by_policy: false, generation }
    }

    /// An API token, narrowed or not. Anyone may make their own, and someone else's takes `platform/token/issue`.
    pub fn for_api(
        operation: &Operation,
        state: &Snapshot,
        holder: &Principal,
        limit: Option<Limit>,
    ) -> Result<Decision<Self>> {
        let judge = Judge::new(operation, state);
        let entry = Entry::new(CREATE_ACTION).named(holder.as_str());
        judge.check_open_to_narrowed(entry)?;
        let is_by_policy = holder != judge.principal()? || judge.allows(Right::IssueTokens);
        let allowance = if is_by_policy {
            judge.by_policy_about(Right::IssueTokens, holder.as_str())?
        } else {
            judge.for_any_caller(entry)?
        };
        let purpose = limit.map_or(Purpose::Api, Purpose::Narrowed);
        let action = Self { is_by_policy, ..Self::own(&judge, holder, vec![purpose]) };
        Ok(judge.decision(allowance, action, Durability::Durable))
    }

    /// The token with which a cluster's API server calls the guard. It takes `rbac/projector/apply`.
    pub async fn for_guard(operation: &Operation, state: &Snapshot, cluster: &str) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge.check_open_to_narrowed(Entry::new(CREATE_ACTION).in_cluster(cluster))?;
        let allowance = judge.by_policy(Right::ApplyProjector)?.in_cluster(cluster);
        let cluster: Name = cluster.parse()?;
        let holder = format!("service:guard.{cluster}").parse()?;
        let action =
            Self { is_by_policy: true, ..Self::own(&judge, &holder, vec![Purpose::Guard(cluster.to_string())]) };
        judge.permit_after_durable_record(allowance, action).await
    }

    /// A token with which a provider calls SCIM. It can put anyone into the teams that the provider maps, so it takes
    /// `platform/token/issue`.
    pub fn for_scim(operation: &Operation, state: &Snapshot, provider: &Name) -> Result<Decision<Self>> {
        let judge = Judge::new(operation, state);
        let holder = scim_principal(provider)?;
        judge.check_open_to_narrowed(Entry::new(CREATE_ACTION).named(holder.as_str()))?;
        let allowance = judge.by_policy_about(Right::IssueTokens, holder.as_str())?;
        let action = Self { is_by_policy: true, ..Self::own(&judge, &holder, vec![Purpose::Scim]) };
        Ok(judge.decision(allowance, action, Durability::Durable))
    }

    /// The first tokens of someone who has just signed in through their provider.
    pub async fn for_sign_in(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let action = Self::own(&judge, judge.identified()?, vec![Purpose::Refresh, Purpose::Session]);
        judge.permit_after_durable_record(judge.by_rule(Entry::new("session/begin"))?, action).await
    }

    /// The token that a job gets for one of its own provider's.
    pub async fn for_exchange(operation: &Operation, state: &Snapshot, provider: &Name) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let action = Self::own(&judge, judge.identified()?, vec![Purpose::Api]);
        judge.permit_after_durable_record(judge.by_rule(Entry::new("token/exchange").named(provider))?, action).await
    }

    /// The next tokens of the caller's sign-in.
    pub async fn for_refresh(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let caller = operation.caller()?;
        let allowance = judge.for_any_caller(Entry::new("session/refresh").named(caller.credential.root()))?;
        let action = Self::own(&judge, &caller.principal, vec![Purpose::Refresh, Purpose::Session]);
        judge.permit_after_durable_record(allowance, action).await
    }

    /// The token for the cookie of a caller who has typed their own token into the console.
    pub async fn for_console(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.for_any_caller(Entry::new("session/begin").named("console"))?;
        judge
            .permit_after_durable_record(allowance, Self::own(&judge, judge.principal()?, vec![Purpose::Session]))
            .await
    }

    /// The first admin's token, for whoever has the database and its key.
    pub async fn for_first_admin(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let admin = Principal::first_admin();
        let allowance = judge.for_job(&SystemJob::Host, Entry::new("platform/token/issue").named(admin.as_str()))?;
        judge.permit_after_durable_record(allowance, Self::own(&judge, &admin, vec![Purpose::Api])).await
    }
}

impl<'a> Judge<'a> {
    /// The actor, who must be signing in or out.
    fn identified(&self) -> Result<&'a Principal> {
        match self.operation.actor() {
            Actor::Identified(who) => Ok(who),
            _ => Err(Error::internal("nobody is signing in")),
        }
    }
}

/// To list tokens.
pub struct ListTokens {
    /// Whose, or with `None` everyone's.
    pub holder: Option<Principal>,
}

impl ListTokens {
    /// Anyone may list their own, and the rest takes `platform/token/issue`. With no holder given, it is for all that
    /// the caller may list.
    pub fn permit(operation: &Operation, state: &Snapshot, mut holder: Option<Principal>) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let me = judge.principal()?;
        judge.check_open_to_narrowed(Entry::new("token/list"))?;
        if holder.is_none() && !judge.allows(Right::IssueTokens) {
            holder = Some(me.clone());
        }
        let allowance = if holder.as_ref() == Some(me) {
            judge.for_any_caller(Entry::new("token/list"))?
        } else {
            judge.to_read_by_policy(Right::IssueTokens, "token/list")?
        };
        judge.permit_and_queue_record(allowance, Self { holder })
    }
}

/// To sign a token with which the caller goes straight to one cluster's API server.
pub struct IssueDirectToken {
    /// The cluster that is to accept it.
    pub cluster: Name,
}

impl IssueDirectToken {
    /// For whoever has any right in the cluster, unless its RBAC may still give them something that was revoked.
    pub async fn permit(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Cluster,
        revocations_are_confirmed: bool,
    ) -> Result<Permit<Self>> {
        const ACTION: &str = "token/direct";
        let judge = Judge::new(operation, state);
        let name = &cluster.name;
        if !revocations_are_confirmed {
            let why =
                format!("{name} has not confirmed a revocation that concerns you; the gateway still serves you there");
            return Err(judge.refuse(Entry::new(ACTION).in_cluster(name), why));
        }
        let allowance = judge.for_member_of_cluster_at_api(cluster, ACTION)?;
        judge.permit_after_durable_record(allowance, Self { cluster: name.clone() }).await
    }
}

impl Permit<IssueDirectToken> {
    /// Whoever needs a token when the key has reached its age has the key replaced first.
    pub fn key_rotation(&self) -> Permit<RotateIssuerKey> {
        self.derive(RotateIssuerKey)
    }
}

/// To replace the key that signs direct tokens.
pub struct RotateIssuerKey;

impl RotateIssuerKey {
    /// Takes `rbac/projector/apply`.
    pub async fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge.permit_after_durable_record(judge.by_policy(Right::ApplyProjector)?, Self).await
    }
}

/// To use and replace the refresh token with which an identity provider is asked about one person.
pub struct AskProvider {
    /// The person.
    pub person: Principal,
}

impl AskProvider {
    /// For someone whom this provider has just signed in.
    pub async fn at_sign_in(operation: &Operation, state: &Snapshot, provider: &Name) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let action = Self { person: judge.identified()?.clone() };
        judge.permit_after_durable_record(judge.by_rule(Entry::new("session/vouch").named(provider))?, action).await
    }

    /// For the job that asks the person's own provider again.
    pub fn again(operation: &Operation, state: &Snapshot, person: &Principal) -> Result<Permit<Self>> {
        let account = state.records.account(person).ok_or_else(|| Error::internal("they have no provider"))?;
        let judge = Judge::new(operation, state);
        let job = SystemJob::Provider(account.provider.clone());
        let allowance = judge.for_job(&job, Entry::new("person/refresh").named(person.as_str()))?;
        judge.permit_and_queue_record(allowance, Self { person: person.clone() })
    }
}
