//! The credentials in policy objects. The ledger holds only a mark of each, and the value is sealed apart.

use std::sync::Arc;

use keelward_authority::{Error, Operation, Result};
use keelward_identity::credential_name;
use keelward_policy::{
    Invalid, Problem,
    object::{Credential, Object, Spec},
};

pub(super) fn rows(object: &Object) -> Vec<String> {
    if !object.key.kind.holds_credentials() {
        return Vec::new();
    }
    object.spec.clone().credentials_mut().into_iter().map(|(field, ..)| credential_name(&object.key, &field)).collect()
}

/// Credentials in the clear, each after the name of its row.
type Unsealed = Vec<(String, String)>;

/// Swaps each credential for its mark, and returns the values that are new.
pub(super) fn seal(
    operation: &Operation,
    object: &Arc<Object>,
    old: Option<&Arc<Object>>,
) -> Result<(Arc<Object>, Unsealed)> {
    if !object.key.kind.holds_credentials() {
        return Ok((object.clone(), Vec::new()));
    }
    let (mut sealed, mut old): (Object, Option<Spec>) = ((**object).clone(), old.map(|old| old.spec.clone()));
    let stored = old.as_mut().map(Spec::credentials_mut).unwrap_or_default();
    let mut values = Vec::new();
    for (field, destination, credential) in sealed.spec.credentials_mut() {
        let row = credential_name(&object.key, &field);
        let is_stored =
            |credential: &Credential| stored.iter().any(|(f, d, c)| (f, d, &**c) == (&field, &destination, credential));
        let why = match credential.clone() {
            Credential::Value(value) => {
                *credential = Credential::Sealed(operation.authority().store().fingerprint(&row, &value));
                values.extend((!is_stored(credential)).then_some((row, value)));
                continue;
            }
            Credential::Sealed(_) if is_stored(credential) => continue,
            // Otherwise whoever can edit the address could have the secret sent to them.
            Credential::Sealed(_) => {
                "a sealed credential holds only for the address that it was given with; give the value again"
            }
            _ => "the server reads no file or variable; `keelward apply` does that on your machine",
        };
        return Err(Error::Policy(vec![Problem { field, ..Problem::from(Invalid::new(why)).of(&object.key) }]));
    }
    Ok((sealed.into(), values))
}

pub(super) fn has_values(object: &Object) -> bool {
    object.key.kind.holds_credentials()
        && object.spec.clone().credentials_mut().iter().any(|(.., given)| matches!(given, Credential::Value(_)))
}

/// Gives an earlier version of an object the marks of today's. False if it needs one that is no longer stored.
pub(super) fn renew_marks(earlier: &mut Arc<Object>, current: Option<&Arc<Object>>) -> bool {
    if !earlier.key.kind.holds_credentials() {
        return true;
    }
    let mut current = current.map(|object| object.spec.clone());
    let stored = current.as_mut().map(Spec::credentials_mut).unwrap_or_default();
    Arc::make_mut(earlier).spec.credentials_mut().into_iter().all(|(field, destination, mark)| {
        let same = stored.iter().find(|(f, d, _)| (f, d) == (&field, &destination));
        same.map(|(.., today)| mark.clone_from(today)).is_some()
    })
}
