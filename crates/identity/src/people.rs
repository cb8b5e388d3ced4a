//! What a provider says about someone, and asking it again while they are active.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use keelward_authority::{Account, Ask, Error, Operation, Permit, Person, Result, State};
use keelward_policy::{
    object::{IdentityProviderSpec, Key, Kind, SignIn},
    syntax::{Name, Pattern, Principal},
};
use serde_json::Value;

use crate::{
    Identity,
    provider::{Claims, Provider, Tokens, settings_digest},
    unauthenticated,
};

/// Long enough for the slowest refresh.
const REFRESH_LEASE: Duration = Duration::from_secs(30);

/// The row in which a policy object's credential is sealed.
pub fn credential_name(object: &Key, field: &str) -> String {
    format!("object/{object}/{field}")
}

/// A claim by its name or, as Keycloak nests them, by a dotted path.
pub(crate) fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    let nested = || name.split_once('.').and_then(|(outer, rest)| claim(claims.get(outer)?.as_object()?, rest));
    claims.get(name).or_else(nested).filter(|value| !value.is_null())
}

pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub(crate) fn check_required(name: &Name, required: &BTreeMap<String, Pattern>, claims: &Claims) -> Result<()> {
    required.iter().try_for_each(|(wanted, pattern)| match claim(claims, wanted).map(as_text) {
        Some(value) if pattern.matches(&value) => Ok(()),
        value => Err(unauthenticated(format!(
            "the claim {wanted:?} is {:?}, which {name} does not accept",
            value.unwrap_or_default()
        ))),
    })
}

/// A missing claim is never "no teams": that would skip the teams' denies.
pub(crate) fn account(name: &Name, spec: &IdentityProviderSpec, subject: &str, claims: &Claims) -> Result<Account> {
    let mut teams = BTreeSet::new();
    for mapping in &spec.teams {
        let wanted = mapping.claim.as_deref().unwrap_or("groups");
        let is_pointer = claims.get("_claim_names").is_some_and(|names| names.get(wanted).is_some())
            || claims.contains_key("hasgroups");
        let values = match claim(claims, wanted) {
            _ if is_pointer => {
                return Err(unauthenticated(format!(
                    "{name} sent a pointer instead of the {wanted:?} claim, as it does for someone in over 200 groups; \
                     have it send only the groups assigned to Keelward"
                )));
            }
            None => {
                return Err(unauthenticated(format!("{name} sent no {wanted:?} claim, so the teams cannot be known")));
            }
            Some(Value::Array(values)) => values.as_slice(),
            Some(value) => std::slice::from_ref(value),
        };
        teams.extend(values.iter().any(|value| as_text(value) == mapping.value).then(|| mapping.team.clone()));
    }
    Ok(Account {
        provider: name.clone(),
        subject: subject.into(),
        teams,
        settings: settings_digest(spec),
        disowned: false,
    })
}

/// A provider that people sign in through.
pub(crate) struct SignInProvider<'a> {
    pub name: &'a Name,
    spec: &'a IdentityProviderSpec,
    pub sign_in: &'a SignIn,
    pub remote: Arc<Provider>,
    secret: Option<String>,
}

/// A person, as their provider has just described them.
pub(crate) struct Vouched {
    pub person: Principal,
    account: Account,
    pub refresh_token: Option<RefreshToken>,
}

/// A provider's, kept sealed. It is shown to no issuer but the one that made it.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct RefreshToken {
    issuer: String,
    token: String,
}

impl SignInProvider<'_> {
    pub async fn grant(&self, form: &[(&str, &str)]) -> Result<Tokens> {
        self.remote.grant(&self.sign_in.client_id, self.secret.as_deref(), form).await
    }

    fn own(&self, token: String) -> RefreshToken {
        RefreshToken { issuer: self.spec.issuer.to_string(), token }
    }

    pub async fn identify(&self, tokens: Tokens, nonce: Option<&str>) -> Result<Vouched> {
        let mut claims = match &tokens.id_token {
            Some(token) => self.remote.verify(token, &self.sign_in.client_id).await?,
            None => Claims::new(),
        };
        if nonce.is_some() && claim(&claims, "nonce").and_then(Value::as_str) != nonce {
            return Err(unauthenticated("the provider's token is for another sign-in"));
        }
        // Some providers keep the ID token thin, or send none on a refresh.
        let verified_claim = self.sign_in.email_verified_claim.as_deref().unwrap_or("email_verified");
        let mapped = self.spec.teams.iter().map(|mapping| mapping.claim.as_deref().unwrap_or("groups"));
        let required = self.sign_in.require.iter().flatten().map(|(name, _)| name.as_str());
        if mapped.chain(required).chain(["email", verified_claim]).any(|wanted| claim(&claims, wanted).is_none()) {
            let more = self.remote.user_info(&tokens.access_token).await?;
            if claims.get("sub").is_none_or(|subject| more.get("sub") == Some(subject)) {
                claims = more.into_iter().chain(claims).collect();
            }
        }

        let text = |name| claim(&claims, name).map(as_text).unwrap_or_default();
        let person: Principal = text("email")
            .parse()
            .map_err(|_| unauthenticated(format!("{} sent no usable e-mail address", self.name)))?;
        self.sign_in.require.iter().try_for_each(|required| check_required(self.name, required, &claims))?;
        if text(verified_claim) != "true" {
            return Err(unauthenticated(format!("{} has not verified the address {person}", self.name)));
        }
        if !self.spec.speaks_for(self.name, &person) {
            return Err(unauthenticated(format!("{person} is outside the e-mail domains of {}", self.name)));
        }
        Ok(Vouched {
            account: account(self.name, self.spec, &text("sub"), &claims)?,
            person,
            refresh_token: tokens.refresh_token.map(|token| self.own(token)),
        })
    }
}

impl Identity {
    pub(crate) async fn sign_in_provider<'a>(&self, state: &'a State, name: &'a Name) -> Result<SignInProvider<'a>> {
        let found = state.records.provider(name).and_then(|spec| Some((spec, spec.sign_in.as_ref()?)));
        let (spec, sign_in) =
            found.ok_or_else(|| Error::NotFound(format!("there is no provider {name} to sign in with")))?;
        let row = credential_name(&Key::new(Kind::IdentityProvider, None, name.clone()), SignIn::SECRET_FIELD);
        Ok(SignInProvider {
            name,
            spec,
            sign_in,
            remote: self.provider(spec).await?,
            secret: self.authority.store().secret(&row).await?,
        })
    }

    /// Records the provider's word, in the ledger only if it is news.
    pub(crate) async fn remember(&self, operation: &Operation, vouched: Vouched, permit: &Permit) -> Result<()> {
        let (store, Vouched { person, account, refresh_token }) = (self.authority.store(), vouched);
        if let Some(token) = refresh_token {
            store.put_secret(&format!("person/{person}"), &token).await?;
        }
        self.set_account(operation, &person, account, false, permit).await?;
        Ok(store.put_note(&format!("vouched/{person}"), &Timestamp::now(), Duration::from_secs(3600)).await?)
    }

    pub(crate) async fn set_account(
        &self,
        operation: &Operation,
        who: &Principal,
        account: Account,
        end_tokens: bool,
        permit: &Permit,
    ) -> Result<()> {
        if self.authority.state()?.records.account(who) == Some(&account) {
            return Ok(());
        }
        let update = operation.change(|draft| {
            // Another request may have just brought the same news.
            if draft.base.records.account(who) == Some(&account) {
                return Ok(());
            }
            let _recorded = draft.permit(Ask::own("person/update", who.as_str()))?;
            let teams = account.teams.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
            draft.explain(format!(
                "{} {}",
                account.provider,
                if account.disowned { "no longer vouches".into() } else { format!("says teams [{teams}]") }
            ));
            let now = draft.now;
            // An address can pass to someone new, who must not inherit the last holder's tokens.
            let is_newcomer = draft
                .base
                .records
                .account(who)
                .is_some_and(|old| (&old.provider, &old.subject) != (&account.provider, &account.subject));
            let records = draft.records(permit);
            records.people.insert(who.clone(), Person { account: Some(account.clone()) }.into());
            records.cutoffs.extend((end_tokens || is_newcomer).then(|| (who.clone(), now)));
            Ok(())
        });
        update.await.map(drop)
    }

    /// One at a time asks, since a provider's refresh token may work only once. The others wait a moment.
    pub(crate) async fn ask_again(&self, who: &Principal) -> Result<()> {
        let (store, lease, holder) = (self.authority.store(), format!("lease/refresh/{who}"), crate::random_secret());
        if !store.lease(&lease, &holder, REFRESH_LEASE).await? {
            tokio::time::sleep(Duration::from_millis(100)).await;
            return Ok(());
        }
        let outcome = self.refresh_account(who).await;
        store.release(&lease, &holder).await?;
        outcome
    }

    async fn refresh_account(&self, who: &Principal) -> Result<()> {
        let disowned = || unauthenticated("the identity provider no longer vouches for you");
        let state = self.authority.refresh().await?;
        let old = state.records.account(who).filter(|account| !account.disowned).ok_or_else(disowned)?;
        let provider = self.sign_in_provider(&state, &old.provider).await?;
        let kept: Option<RefreshToken> = self.authority.store().secret(&format!("person/{who}")).await?;
        let RefreshToken { token, .. } =
            kept.filter(|kept| kept.issuer == provider.spec.issuer).ok_or_else(disowned)?;
        let operation = self.authority.operation_of(&format!("keelward:provider/{}", old.provider), "refresh", None);
        let permit = operation.read(&state, Ask::own("person/refresh", who.as_str()))?;
        let answer = async {
            let tokens = provider.grant(&[("grant_type", "refresh_token"), ("refresh_token", &token)]).await?;
            // The old one is spent, whatever happens next.
            if let Some(next) = &tokens.refresh_token {
                self.authority.store().put_secret(&format!("person/{who}"), &provider.own(next.clone())).await?;
            }
            let vouched = provider.identify(Tokens { refresh_token: None, ..tokens }, None).await?;
            if vouched.person == *who && vouched.account.subject == old.subject { Ok(vouched) } else { Err(disowned()) }
        };
        match answer.await {
            Ok(vouched) => self.remember(&operation, vouched, &permit).await,
            Err(Error::Unauthenticated(why)) => {
                self.set_account(&operation, who, Account { disowned: true, ..old.clone() }, true, &permit).await?;
                Err(unauthenticated(format!("{}: {why}", disowned())))
            }
            Err(other) => Err(other),
        }
    }
}
