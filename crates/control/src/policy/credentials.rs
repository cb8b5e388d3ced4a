//! The credentials in policy objects. The ledger holds only a mark of each, and the value is sealed apart.

use std::{collections::HashMap, sync::Arc};

use keelward_authority::{Error, Result, SecretName};
use keelward_policy::{
    Invalid, Problem,
    object::{Credential, Key, Object},
};
use keelward_store::Store;

/// An object as the ledger may hold it, with what was taken out of it.
pub(super) struct Marked {
    /// The object, with a mark in place of each credential.
    pub object: Arc<Object>,
    /// The value of each credential that is not stored yet, after the name of its field.
    pub new_values: Vec<(String, String)>,
}

/// What a mark holds for. With the field alone, whoever can edit the address could have the secret sent to them.
#[derive(PartialEq, Eq, Hash)]
struct Purpose {
    field: String,
    destination: String,
}

/// Swaps each credential's value for its mark. `stored` is the version of the object that the ledger has.
pub(super) fn replace_with_marks(store: &Store, object: &Arc<Object>, stored: Option<&Arc<Object>>) -> Result<Marked> {
    if !object.key.kind.holds_credentials() {
        return Ok(Marked { object: object.clone(), new_values: Vec::new() });
    }

    let stored_marks = marks_of(stored);
    let mut marked = Object::clone(object);
    let mut new_values = Vec::new();
    for (field, destination, credential) in marked.spec.credentials_mut() {
        let stored_mark = stored_marks.get(&Purpose { field: field.clone(), destination });
        match credential.clone() {
            Credential::Value(value) => {
                let name = SecretName::Credential(object.key.clone(), field.clone());
                let mark = Credential::Sealed(store.fingerprint(&name, &value));
                if stored_mark != Some(&mark) {
                    new_values.push((field, value));
                }
                *credential = mark;
            }
            Credential::Sealed(_) if stored_mark == Some(&*credential) => {}
            Credential::Sealed(_) => {
                let why = "a sealed credential holds only for the address that it was given with; give the value again";
                return Err(invalid_field(&object.key, field, why));
            }
            Credential::FromEnv(_) | Credential::FromFile(_) => {
                let why = "the server reads no file or variable; `keelward apply` does that on your machine";
                return Err(invalid_field(&object.key, field, why));
            }
        }
    }
    Ok(Marked { object: Arc::new(marked), new_values })
}

/// Whether the object has a credential in the clear.
pub(super) fn has_values(object: &Object) -> bool {
    if !object.key.kind.holds_credentials() {
        return false;
    }
    object.spec.credentials_by_field().values().any(|credential| matches!(credential, Credential::Value(_)))
}

/// An earlier version of an object, with the marks of the current one. It is `None` if the earlier version needs a
/// credential that is not stored any more.
pub(super) fn with_current_marks(earlier: &Arc<Object>, current: Option<&Arc<Object>>) -> Option<Arc<Object>> {
    if !earlier.key.kind.holds_credentials() {
        return Some(earlier.clone());
    }

    let current_marks = marks_of(current);
    let mut renewed = Object::clone(earlier);
    for (field, destination, mark) in renewed.spec.credentials_mut() {
        *mark = current_marks.get(&Purpose { field, destination })?.clone();
    }
    Some(Arc::new(renewed))
}

fn marks_of(stored: Option<&Arc<Object>>) -> HashMap<Purpose, Credential> {
    let mut marks = HashMap::new();
    if let Some(stored) = stored {
        let mut spec = stored.spec.clone();
        for (field, destination, mark) in spec.credentials_mut() {
            marks.insert(Purpose { field, destination }, mark.clone());
        }
    }
    marks
}

fn invalid_field(object: &Key, field: String, why: &str) -> Error {
    let problem = Problem::from(Invalid::new(why)).of(object);
    Error::Policy(vec![Problem { field, ..problem }])
}
