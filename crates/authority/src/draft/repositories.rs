//! Changing the list of Helm repositories. A repository decides what code the server fetches and where it connects,
//! so only admins keep the list.

use keelward_policy::syntax::Name;

use super::{commit::SecretName, staging::Draft};
use crate::{
    Error, Repository, Result,
    judge::{Allowance, Entry},
};

impl Draft<'_> {
    /// Adds a repository, or replaces the one of the same name.
    pub fn put_repository(&mut self, name: &Name, repository: Repository, password: Option<&str>) -> Result<()> {
        let allowance = self.judge_admin(Entry::new("helm/repositories/add").named(name))?;
        self.edit(allowance, "").repositories.insert(name.clone(), repository);
        self.set_secret(SecretName::Repository(name.clone()), password.map(Into::into));
        Ok(())
    }

    /// Removes a repository, with its password.
    pub fn remove_repository(&mut self, name: &Name) -> Result<()> {
        let allowance = self.judge_admin(Entry::new("helm/repositories/remove").named(name))?;
        if self.edit(allowance, "").repositories.remove(name).is_none() {
            return Err(Error::NotFound(format!("there is no repository {name}")));
        }
        self.set_secret(SecretName::Repository(name.clone()), None);
        Ok(())
    }

    fn judge_admin(&self, entry: Entry) -> Result<Allowance> {
        let judge = self.judge();
        if !self.base.policy.is_admin(judge.principal()?, self.now) {
            return Err(judge.refuse(entry, "only an admin changes the list of Helm repositories"));
        }
        judge.by_rule(entry)
    }
}
