//! The list of repositories that charts may come from.

use std::collections::BTreeMap;

use keelward_authority::{Error, Operation, Repository, Result, actions::Look};
use keelward_control::Control;
use keelward_policy::{object::is_private_channel, syntax::Name};
use url::Url;

/// What the URL of an OCI registry begins with.
pub(crate) const OCI_PREFIX: &str = "oci://";

/// The repositories by name, without their passwords.
pub fn list(control: &Control, operation: &Operation) -> Result<BTreeMap<Name, Repository>> {
    let state = control.authority().state()?;
    operation.look(&state, Look::Repositories)?;
    Ok((*state.records.repositories).clone())
}

/// What becomes of a repository that has the name of a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Namesake {
    /// The new one takes its place.
    Replace,
    /// It stays, and the new one is refused.
    Keep,
}

/// Adds a repository. It is for admins.
pub async fn add(
    control: &Control,
    operation: &Operation,
    name: &Name,
    repository: &Repository,
    password: Option<&str>,
    namesake: Namesake,
) -> Result<()> {
    let change = control.ledger().change(operation, |draft| {
        // This comes first so that someone who is no admin is refused on record, whatever they sent.
        draft.put_repository(name, repository.clone(), password)?;
        if namesake == Namesake::Keep && draft.base().records.repositories.contains_key(name) {
            return Err(Error::Conflict(format!("there is a repository named {name} already")));
        }
        check(repository, password)
    });
    change.await?;
    Ok(())
}

/// Removes a repository, with its password. It is for admins.
pub async fn remove(control: &Control, operation: &Operation, name: &Name) -> Result<()> {
    control.ledger().change(operation, |draft| draft.remove_repository(name)).await?;
    Ok(())
}

fn check(repository: &Repository, password: Option<&str>) -> Result<()> {
    let has_half_a_login = repository.username.is_some() != password.is_some();
    if http_address(&repository.url).is_none() || has_half_a_login {
        return Err(Error::bad_input(
            "a repository has an https:// or oci:// URL with no credentials in it, and a username with a password or neither",
        ));
    }
    Ok(())
}

/// The HTTP URL at which a repository is reached, unless its URL is not acceptable.
pub(crate) fn http_address(url: &str) -> Option<Url> {
    let address = match url.strip_prefix(OCI_PREFIX) {
        // A registry on loopback is spoken to without TLS.
        Some(rest) => private_url(&format!("http://{rest}")).or_else(|| private_url(&format!("https://{rest}")))?,
        None => private_url(url)?,
    };
    // Whoever holds any right can read the URL.
    let may_hold_credentials =
        !address.username().is_empty() || address.password().is_some() || address.query().is_some();
    if may_hold_credentials { None } else { Some(address) }
}

/// The URL, if nobody on the network could read what is sent to it.
fn private_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(is_private_channel)
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_repository_is_reached_in_private_and_has_no_credentials_in_its_url() {
        let cases = [
            ("https://charts.example/stable", Some("https://charts.example/stable")),
            ("oci://registry.example/charts", Some("https://registry.example/charts")),
            ("oci://127.0.0.1:5000/charts", Some("http://127.0.0.1:5000/charts")),
            ("http://charts.example/stable", None),
            ("file:///charts", None),
            ("https://robot:word@charts.example/stable", None),
            ("oci://robot@registry.example/charts", None),
            ("https://charts.example/stable?key=word", None),
        ];
        check_each(cases, |(url, expected)| assert_eq!(http_address(url).as_ref().map(Url::as_str), expected));
    }
}
