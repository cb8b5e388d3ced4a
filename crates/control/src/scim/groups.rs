//! Working out what a request makes of a group.

use keelward_scim::{Error, Group, Result};

use super::directory::{Directory, Write, is_same_name};

const MOST_GROUPS: usize = 10_000;

/// The group that a write leads to, or `None` if it removes it.
pub(super) fn written(directory: &Directory, id: &str, write: Write, body: &[u8]) -> Result<Option<Group>> {
    let group = match write {
        Write::Create if directory.groups().count() >= MOST_GROUPS => {
            return Err(Error::new(400, format!("a provider has at most {MOST_GROUPS} groups")));
        }
        Write::Create => Group::parse(body)?,
        Write::Replace => {
            directory.group(id)?;
            Group::parse(body)?
        }
        Write::Patch => directory.with_members(id, directory.group(id)?).patched(body)?,
        Write::Delete => return directory.group(id).map(|_| None),
    };

    // A mapping that names one of two groups would take in the members of both.
    for (_, other) in directory.groups().filter(|(other_id, _)| *other_id != id) {
        if is_same_name(&other.display_name, &group.display_name) {
            return Err(Error::conflict(format!("there is a group named {} already", other.display_name)));
        }
    }
    Ok(Some(group))
}
