//! Reading a connection, with its credentials or without.

use keelward_authority::{
    Error, Operation, Permit, Result, SecretName,
    actions::{Look, UseConnection},
};
use keelward_policy::object::{ConnectionSpec, Credential, Key, Spec};

use crate::automation::Automation;

/// A connection's spec, with a mark in place of each credential.
pub fn read(operation: &Operation, key: &Key) -> Result<ConnectionSpec> {
    operation.look(&operation.state()?, Look::Connection(key))?;
    current_spec(operation, key)
}

/// A connection's spec with its credentials, for a plugin that may use it.
pub async fn reveal(automation: &Automation, operation: &Operation, key: &Key) -> Result<ConnectionSpec> {
    let permit = UseConnection::permit_reveal(operation, &operation.state()?, key).await?;
    open(automation, &permit).await
}

/// The permit's connection, with its credentials in clear.
pub(super) async fn open(automation: &Automation, permit: &Permit<UseConnection>) -> Result<ConnectionSpec> {
    let key = &permit.connection;
    let store = automation.store();
    let mut spec = current_spec(permit.operation(), key)?;
    let credentials: Vec<(String, &mut Credential)> = spec.credentials_mut().collect();
    for (field, credential) in credentials {
        let just_changed = || Error::Unavailable(format!("{key} has just changed; try again"));
        let Some(value) = store.connection_credential(permit, &field).await? else {
            return Err(just_changed());
        };
        // If the two disagree, the connection has just been edited, and this secret is for another address.
        let fingerprint = store.fingerprint(&SecretName::Credential(key.clone(), field), &value);
        if *credential != Credential::Sealed(fingerprint) {
            return Err(just_changed());
        }
        *credential = Credential::Value(value);
    }
    Ok(spec)
}

fn current_spec(operation: &Operation, key: &Key) -> Result<ConnectionSpec> {
    let state = operation.state()?;
    let Spec::Connection(spec) = &state.find_object(key)?.spec else {
        return Err(Error::internal("a Connection without its spec"));
    };
    Ok(ConnectionSpec::clone(spec))
}
