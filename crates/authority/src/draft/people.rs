//! Changing who counts: locks, accounts, and the ends of tokens.

use itertools::Itertools;
use jiff::SignedDuration;
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    syntax::{Principal, PrincipalKind},
};

use super::{access_requests::check_reason, commit::SecretName, staging::Draft};
use crate::{
    Account, CallerClaims, Error, Lock, Operation, Permit, Person, Result, Right, SystemJob, Verb,
    actions::{IssueToken, revocation_of_shell},
    actor::Actor,
    judge::{Allowance, Entry, Judge},
    token::Token,
};

/// A replica that has not heard of it by then has cut its streams anyway.
const SHELL_REVOCATION_LIFE: SignedDuration = SignedDuration::from_hours(1);

impl Draft<'_> {
    /// Refuses a principal everything, which takes `platform/lock/write`. The last admin cannot be locked.
    pub fn lock(&mut self, who: &Principal, reason: &str) -> Result<()> {
        let allowance = self.judge().by_policy_about(Right::Lock, who.as_str())?;
        check_reason(reason)?;
        if let PrincipalKind::Team(_) = who.kind() {
            return Err(Error::bad_input("a lock is on one principal; to stop a team, bind a deny to it"));
        }
        let lock = Lock { by: self.operation.actor_name().into_owned(), at: self.now, reason: reason.into() };
        let note = if reason.is_empty() { format!("locked {who}") } else { format!("locked {who}: {reason}") };
        self.edit(allowance, note).locks.entry(who.clone()).or_insert(lock);
        if !self.preview().policy.has_lasting_admin(self.now) {
            return Err(self
                .judge()
                .refuse_right(Right::Lock, format!("{who} is the last admin, and cannot be locked")));
        }
        Ok(())
    }

    /// Lifts a lock, which takes `platform/lock/write`.
    pub fn unlock(&mut self, who: &Principal) -> Result<()> {
        let allowance = self.judge().by_policy_about(Right::Lock, who.as_str())?;
        match self.edit(allowance, format!("unlocked {who}")).locks.remove(who) {
            Some(_) => Ok(()),
            None => Err(Error::NotFound(format!("{who} is not locked"))),
        }
    }

    /// Lifts a lock, and ends the tokens and sign-ins that would otherwise work again. It takes `platform/lock/write`.
    pub fn unlock_ending_tokens(&mut self, who: &Principal) -> Result<()> {
        self.unlock(who)?;
        let allowance = self.judge().by_policy_about(Right::Lock, who.as_str())?;
        let now = self.now;
        self.edit(allowance, format!("ended the tokens of {who}")).cut_off(who, now);
        Ok(())
    }

    /// Ends the shell of a recording, which takes `platform/lock/write`. Its owner may open another.
    pub fn end_recorded_shell(&mut self, recording: &str, owner: &str) -> Result<()> {
        let allowance = self.judge().by_policy_about(Right::Lock, recording)?.about_recording(recording);
        let until = self.now + SHELL_REVOCATION_LIFE;
        self.edit(allowance, format!("ended a shell of {owner}")).revoked.insert(revocation_of_shell(recording), until);
        Ok(())
    }

    /// Ends a principal's tokens and drops what their provider said, which takes `delete` on the person. A lock on
    /// them stays.
    pub fn forget_person(&mut self, who: &Principal) -> Result<()> {
        let person = Item::named(ResourceType::Person, who.as_str());
        let allowance = self.judge().by_policy(Right::Item(Verb::Delete, &person))?;
        self.set_secret(SecretName::Person(who.clone()), None);
        let now = self.now;
        let records = self.edit(allowance, "");
        records.cut_off(who, now);
        // Only people are on record. A service can hold tokens without a trace here.
        if records.people.remove(who).is_none() && who.implicit_team().is_some() {
            return Err(Error::NotFound(format!("{who} has never signed in or had a token")));
        }
        Ok(())
    }

    /// Records what a provider says of someone, if it is news. It is for that person as they sign in, and for the job
    /// that asks that provider again. With `end_tokens`, their earlier tokens stop counting.
    pub fn set_account(&mut self, who: &Principal, account: &Account, end_tokens: bool) -> Result<()> {
        let old = self.base.records.account(who);
        if old == Some(account) {
            return Ok(());
        }
        // An address can pass to someone new, who must not inherit the last holder's tokens.
        let is_newcomer = old.is_some_and(|old| old.provider != account.provider || old.subject != account.subject);

        let entry = Entry::new("person/update").named(who.as_str());
        let allowance = match self.operation.actor() {
            Actor::Identified(signing_in) if signing_in == who => self.judge().by_rule(entry)?,
            _ => self.judge().for_job(&SystemJob::Provider(account.provider.clone()), entry)?,
        };
        let reason = if account.disowned {
            format!("{} no longer vouches", account.provider)
        } else {
            format!("{} says teams [{}]", account.provider, account.teams.iter().join(", "))
        };
        let now = self.now;
        let records = self.edit(allowance, reason);
        let mut provisioning = records.provisioning(who).filter(|it| it.provider == account.provider).cloned();
        if let Some(provisioning) = &mut provisioning {
            let had = records.account(who).map(|old| &old.teams & &provisioning.teams).unwrap_or_default();
            provisioning.withdrawn = &(&provisioning.withdrawn | &had) - &account.teams;
        }
        records.people.insert(who.clone(), Person { account: Some(account.clone()), provisioning }.into());
        if end_tokens || is_newcomer {
            records.cut_off(who, now);
        }
        Ok(())
    }

    /// Puts the holder of a new token on record. The projector names people one by one where a deny splits `*`, so it
    /// has to know of them.
    pub fn add_token_holder(&mut self, permit: &Permit<IssueToken>) {
        self.records_mut().people.entry(permit.holder.clone()).or_default();
    }

    /// Unlocks the first admin, and ends their earlier tokens. It takes the permit for the token that replaces them.
    pub fn reset_first_admin(&mut self, permit: &Permit<IssueToken>) -> Result<()> {
        if !permit.operation().is_job(&SystemJob::Host) {
            return Err(Error::internal("only a command on the server's machine resets the first admin"));
        }
        let now = self.now;
        let records = self.records_mut();
        records.locks.remove(&permit.holder);
        records.cut_off(&permit.holder, now);
        Ok(())
    }

    /// Revokes the token that was found for `id`, if one was. Anyone may revoke their own, and someone else's takes
    /// `platform/token/issue`.
    pub fn revoke_token(&mut self, id: &str, token: Option<&Token>) -> Result<Token> {
        self.judge().check_open_to_narrowed(Entry::new("token/revoke").named(id))?;
        let allowance = match token {
            Some(token) if self.operation.actor().is(&token.principal) => {
                self.judge().by_rule(Entry::new("token/revoke").named(id))?
            }
            _ => self.judge().by_policy_about(Right::IssueTokens, token.map_or("", |token| &token.principal))?,
        };
        let token = token.ok_or_else(|| Error::NotFound(format!("there is no live token {id:?}")))?;
        let records = self.edit(allowance, format!("revoked token {id} of {}", token.principal));
        records.revoked.insert(token.id.clone(), token.expires_at);
        Ok(token.clone())
    }

    /// Ends the actor's own session in a browser that signed in with an API token. The token itself is left alone.
    pub fn end_browser_session(&mut self, holder: &CallerClaims) -> Result<()> {
        let credential = &holder.credential;
        let session =
            credential.browser_session.as_ref().ok_or_else(|| Error::internal("it is no browser's session"))?;
        let allowance = self.judge().sign_out(holder, &credential.id)?;
        self.edit(allowance, "").revoked.insert(session.clone(), credential.ends_at);
        Ok(())
    }
}

impl Operation {
    /// Records that the actor signed out with an API token, which ends nothing.
    pub fn record_sign_out(&self, holder: &CallerClaims) -> Result<()> {
        let state = self.state()?;
        let judge = Judge::new(self, &state);
        judge.queue_record(judge.sign_out(holder, holder.credential.root())?)
    }
}

impl Judge<'_> {
    fn sign_out(&self, holder: &CallerClaims, id: &str) -> Result<Allowance> {
        let entry = Entry::new("session/end").named(id);
        if !self.operation.actor().is(holder.principal.as_str()) {
            return Err(self.refuse(entry, "nobody signs someone else out"));
        }
        self.by_rule(entry)
    }
}
