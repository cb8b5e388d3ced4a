//! From a provider's tokens to the person that they describe.

use std::sync::Arc;

use keelward_authority::{Account, Error, Result, SignInProof, State};
use keelward_policy::{
    object::{IdentityProviderSpec, SignIn},
    syntax::{Name, Principal},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    claims::{Claims, mapped_claims},
    identity::Identity,
    provider::{Provider, ProviderTokens, settings_digest},
};

/// A provider that people sign in through.
pub(crate) struct SignInProvider<'a> {
    pub name: &'a Name,
    pub spec: &'a IdentityProviderSpec,
    pub sign_in: &'a SignIn,
    pub remote: Arc<Provider>,
    client_secret: Option<String>,
}

/// A person, as their provider has just described them.
pub(crate) struct Vouched {
    pub person: Principal,
    pub account: Account,
    pub proof: SignInProof,
}

/// A provider's refresh token, which is kept sealed. It is shown to no issuer but the one that made it.
#[derive(Serialize, Deserialize)]
pub(crate) struct RefreshToken {
    pub issuer: String,
    pub token: String,
    /// The client that it was given to. Format 1 did not record it.
    #[serde(default)]
    pub client_id: Option<String>,
}

impl Identity {
    pub(crate) async fn sign_in_provider<'a>(&self, state: &'a State, name: &'a Name) -> Result<SignInProvider<'a>> {
        let not_found = || Error::NotFound(format!("there is no provider {name} to sign in with"));
        let spec = state.records.provider(name).ok_or_else(not_found)?;
        let sign_in = spec.sign_in.as_ref().ok_or_else(not_found)?;
        let remote = self.providers.get_or_discover(spec).await?;
        let client_secret = self.store().client_secret(&self.authenticator, name).await?;
        Ok(SignInProvider { name, spec, sign_in, remote, client_secret })
    }
}

impl SignInProvider<'_> {
    /// Presents a grant as Keelward. [`Error::Unauthenticated`] means that the provider said no.
    pub async fn grant(&self, form: &[(&str, &str)]) -> Result<ProviderTokens> {
        self.remote.grant(&self.sign_in.client_id, self.client_secret.as_deref(), form).await
    }

    /// The refresh token among these tokens, in the form in which it is kept.
    pub fn refresh_token(&self, tokens: &ProviderTokens) -> Option<RefreshToken> {
        let token = tokens.refresh_token.clone()?;
        Some(RefreshToken { issuer: self.spec.issuer.clone(), token, client_id: Some(self.sign_in.client_id.clone()) })
    }

    /// The person whom the tokens are for, if the provider may speak for them. A sign-in has a nonce, and a refresh has
    /// none.
    pub async fn identify(&self, tokens: &ProviderTokens, nonce: Option<&str>) -> Result<Vouched> {
        let mut claims = match &tokens.id_token {
            Some(token) => self.remote.verify(token, &self.sign_in.client_id).await?,
            None => Claims::default(),
        };
        if nonce.is_some() && claims.get("nonce").and_then(Value::as_str) != nonce {
            return Err(Error::Unauthenticated("the provider's token is for another sign-in".into()));
        }
        let proof = claims.sign_in_proof();
        // Some providers keep the ID token thin, or send none on a refresh.
        if !self.has_all_needed(&claims) {
            claims.fill_in(self.remote.user_info(&tokens.access_token).await?);
        }

        let person = self.accepted_person(&claims)?;
        let account = Account {
            provider: self.name.clone(),
            subject: claims.text("sub").unwrap_or_default(),
            teams: claims.teams(self.name, self.spec)?,
            settings: settings_digest(self.spec),
            disowned: false,
        };
        Ok(Vouched { person, account, proof })
    }

    fn has_all_needed(&self, claims: &Claims) -> bool {
        let mut needed = vec!["email", self.email_verified_claim()];
        needed.extend(mapped_claims(self.spec));
        if let Some(required) = &self.sign_in.require {
            needed.extend(required.keys().map(String::as_str));
        }
        needed.into_iter().all(|name| claims.get(name).is_some())
    }

    fn accepted_person(&self, claims: &Claims) -> Result<Principal> {
        let name = self.name;
        let Ok(person) = claims.text("email").unwrap_or_default().parse::<Principal>() else {
            return Err(Error::Unauthenticated(format!("{name} sent no usable e-mail address")));
        };
        if let Some(required) = &self.sign_in.require {
            claims.check_required(name, required)?;
        }
        if claims.text(self.email_verified_claim()).as_deref() != Some("true") {
            return Err(Error::Unauthenticated(format!("{name} has not verified the address {person}")));
        }
        if !self.spec.speaks_for(name, &person) {
            return Err(Error::Unauthenticated(format!("{person} is outside the e-mail domains of {name}")));
        }
        Ok(person)
    }

    fn email_verified_claim(&self) -> &str {
        self.sign_in.email_verified_claim.as_deref().unwrap_or("email_verified")
    }
}
