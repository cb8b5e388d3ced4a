//! What a pasted kubeconfig could be used for, so that its owner can choose a context.

use keelward_authority::{
    Error, Operation, Result,
    actions::{Look, Sight},
};
use keelward_fleet::kubeconfig::Inline;
use keelward_policy::syntax::Name;

/// More than anyone could choose from. Each is compared with the whole file.
const MOST_CONTEXTS: usize = 2000;

/// One context of a kubeconfig.
pub struct KubeconfigContext {
    /// Its name.
    pub name: String,
    /// The address of its cluster.
    pub server: Option<String>,
    /// The registered cluster that it leads to, by its name or else its address.
    pub cluster: Option<Name>,
    /// Why the server cannot use it.
    pub problem: Option<String>,
}

/// The contexts of a kubeconfig, which is then forgotten. Nothing is contacted, and only clusters that the caller may
/// see are matched.
pub fn contexts_in(operation: &Operation, kubeconfig: &str) -> Result<Vec<KubeconfigContext>> {
    let state = operation.state()?;
    operation.look(&state, Look::KubeconfigContexts)?;
    let kubeconfig = Inline::parse(kubeconfig)?;
    if kubeconfig.contexts().nth(MOST_CONTEXTS).is_some() {
        return Err(Error::bad_input(format!("a kubeconfig may have {MOST_CONTEXTS} contexts at most")));
    }

    let mut contexts = Vec::new();
    for (name, server) in kubeconfig.contexts() {
        let problem = kubeconfig.only(Some(name)).err().map(|invalid| invalid.message);
        contexts.push(KubeconfigContext { name: name.into(), server: server.map(Into::into), cluster: None, problem });
    }
    for cluster in state.records.clusters.values().filter(|cluster| operation.sight(&state, cluster) != Sight::Hidden) {
        let Some(name) = kubeconfig.context_for(&cluster.name, Some(&cluster.server)) else { continue };
        // A context that has a cluster's name is that cluster's, whichever other has its address.
        if let Some(context) = contexts.iter_mut().find(|context| context.name == name)
            && (context.cluster.is_none() || name == cluster.name.as_str())
        {
            context.cluster = Some(cluster.name.clone());
        }
    }
    Ok(contexts)
}
