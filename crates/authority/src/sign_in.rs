//! How someone signed in, and whether that is enough for an AccessPolicy.
use jiff::Timestamp;
use keelward_policy::{
    object::{Key, SignInRequirement},
    syntax::Name,
};

use crate::{Caller, SignInProof, State};

/// Why a credential will not do for asking or approving under an AccessPolicy.
#[derive(Debug, Clone)]
pub struct SignInNeeded {
    /// The caller's provider, if they have one.
    pub provider: Option<Name>,
    /// The strength to ask the provider for.
    pub acr: Option<String>,
    /// What the AccessPolicy takes, and what the credential lacks.
    pub why: String,
}

impl SignInNeeded {
    /// The reason, with the command that mends it.
    pub(crate) fn with_advice(&self) -> String {
        let strength = self.acr.as_ref().map(|acr| format!(" --acr {acr}")).unwrap_or_default();
        format!("{}. To sign in again: keelward login --fresh{strength}", self.why)
    }
}

impl State {
    /// What stands between a caller and asking or approving under an AccessPolicy, if anything does.
    pub fn sign_in_needed(&self, policy: &Key, caller: &Caller, now: Timestamp) -> Option<SignInNeeded> {
        let required = self.access_policy(policy)?.sign_in.as_ref()?;
        let lack = lack_of(caller.credential.sign_in.as_ref(), required, now)?;
        let mut wanted = String::from("a sign-in");
        if let Some(acr) = &required.acr {
            wanted += &format!(" of the strength {acr}");
        }
        if let Some(max_age) = required.max_age {
            wanted += &format!(" within the last {max_age}");
        }
        let provider = self.records.account(&caller.principal).map(|account| account.provider.clone());
        Some(SignInNeeded { provider, acr: required.acr.clone(), why: format!("{policy} takes {wanted}, and {lack}") })
    }
}

/// What the provider did not say counts against the sign-in.
fn lack_of(proof: Option<&SignInProof>, required: &SignInRequirement, now: Timestamp) -> Option<String> {
    let Some(proof) = proof else { return Some("this token does not come from one".into()) };
    if required.acr.is_some() && proof.acr != required.acr {
        return Some(match &proof.acr {
            Some(acr) => format!("yours is of the strength {acr:?}"),
            None => "your provider named no strength for yours".into(),
        });
    }
    let max_age = required.max_age?;
    match proof.authenticated_at {
        Some(time) if now.duration_since(time) <= max_age.signed() => None,
        Some(time) => Some(format!("yours was at {time:.0}")),
        None => Some("your provider did not say when yours was".into()),
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use keelward_lab::check_each;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sign_in_must_be_known_to_be_recent_and_strong() {
        let now = Timestamp::now();
        let cases = [
            (json!({"maxAge": "10m"}), Some(600), None, true),
            (json!({"maxAge": "10m"}), Some(601), Some("mfa"), false),
            (json!({"maxAge": "10m"}), None, Some("mfa"), false),
            (json!({"acr": "mfa"}), None, Some("mfa"), true),
            (json!({"acr": "mfa"}), Some(0), Some("password"), false),
            (json!({"acr": "mfa"}), Some(0), None, false),
            (json!({"acr": "mfa", "maxAge": "10m"}), Some(601), Some("mfa"), false),
        ];
        check_each(cases, |(required, age, acr, is_enough)| {
            let required = serde_json::from_value(required).unwrap();
            let authenticated_at = age.map(|seconds| now - SignedDuration::from_secs(seconds));
            let proof = SignInProof { authenticated_at, acr: acr.map(Into::into) };
            assert_eq!(lack_of(Some(&proof), &required, now).is_none(), is_enough);
            assert!(lack_of(None, &required, now).is_some());
        });
    }
}
