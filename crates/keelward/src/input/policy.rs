//! Loading a policy from files, and telling the user what is wrong with it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use keelward_policy::{Facts, Policy, Problem, load::Bundle};

use super::files::sources;
use crate::output::say;

/// A policy that was compiled from local files.
pub struct LoadedPolicy {
    /// What the files say. It has none of a server's facts, such as locks and grants.
    pub policy: Policy,
    /// The files themselves, for showing a problem at its line.
    pub bundle: Bundle,
}

/// Loads files and folders as a whole policy. If it has errors, all of them are printed before this fails.
pub fn load_policy(paths: &[PathBuf]) -> Result<LoadedPolicy> {
    let bundle = Bundle::load(sources(paths)?);
    let policy = Policy::compile(bundle.objects.clone(), Facts::default());
    report(&bundle.report(policy.errors().iter().cloned()))?;

    // Otherwise a failed `kustomize build | keelward lint -f -` would pass.
    ensure!(!bundle.objects.is_empty(), "there are no objects in the input");
    Ok(LoadedPolicy { policy, bundle })
}

/// Prints the problems on stderr, and fails if any of them is an error.
pub fn report(problems: &[Problem]) -> Result<()> {
    for problem in problems {
        say(problem);
    }
    match problems.iter().filter(|problem| problem.is_error()).count() {
        0 => Ok(()),
        1 => bail!("the input has an error, and nothing was done"),
        count => bail!("the input has {count} errors, and nothing was done"),
    }
}
