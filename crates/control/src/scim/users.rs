//! Working out what a request makes of a user.

use keelward_scim::{Error, Result, User};

use super::directory::{Directory, Write, is_same_name};

/// A provider that has more is not Keelward's to hold: every replica keeps them all in memory.
const MOST_USERS: usize = 100_000;

/// The user that a write leads to, or `None` if it removes them.
pub(super) fn written(directory: &Directory, id: &str, write: Write, body: &[u8]) -> Result<Option<User>> {
    let user = match write {
        Write::Create if directory.users().count() >= MOST_USERS => {
            return Err(Error::new(400, format!("a provider has at most {MOST_USERS} users")));
        }
        Write::Create => User::parse(body)?,
        Write::Replace => directory.user(id)?.user.replaced(body)?,
        Write::Patch => directory.user(id)?.user.patched(body)?,
        Write::Delete => return directory.user(id).map(|_| None),
    };

    let person = directory.records.person_of(directory.provider, &user);
    for (_, other) in directory.users().filter(|(other_id, _)| *other_id != id) {
        if is_same_name(&other.user.user_name, &user.user_name) {
            return Err(Error::conflict(format!("there is a user named {} already", other.user.user_name)));
        }
        // Deactivating one of two would leave the person their access.
        if let Some(person) = &person
            && user.active
            && other.user.active
            && other.person.as_ref() == Some(person)
        {
            return Err(Error::conflict(format!("the active user {} has the address {person}", other.user.user_name)));
        }
    }
    Ok(Some(user))
}
