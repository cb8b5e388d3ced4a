//! From what someone types after `--only` to the limit of a narrowed token.
use keelward_authority::{Error, Result, State};
use keelward_policy::{
    Invalid, Narrowing,
    object::{Key, Kind},
    syntax::{BUILTIN_NAMESPACE, Limit, Reference},
};

/// What a new token is to be narrowed to.
pub struct Only {
    /// A Role. A bare name is that of a built-in Role, or of one in `default`.
    pub role: Reference,
    /// The cluster and the namespace.
    pub place: Narrowing,
}

impl Only {
    /// The limit, unless it names something that does not exist, and so would give a token that can do nothing.
    pub(crate) fn resolve(self, state: &State) -> Result<Limit> {
        if let Some(cluster) = &self.place.cluster
            && state.cluster(cluster).is_none()
        {
            return Err(Error::bad_input(format!("there is no cluster {cluster}")));
        }
        Ok(Limit { role: find_role(state, self.role)?, place: self.place })
    }
}

fn find_role(state: &State, Reference { namespace, name }: Reference) -> Result<Key> {
    let objects = state.policy.objects();
    let mut candidates = vec![Key::new(Kind::Role, namespace.clone(), name.clone())];
    if namespace.is_none() {
        candidates.push(Key::new(Kind::Role, Some(BUILTIN_NAMESPACE.parse()?), name.clone()));
    }
    let existing: Vec<&Key> = candidates.iter().filter(|key| objects.contains_key(key)).collect();
    match existing[..] {
        [only] => Ok(only.clone()),
        [own, built_in] => {
            Err(Error::bad_input(format!("{name} could be {} or {}; say which", own.reference(), built_in.reference())))
        }
        _ => {
            let built_in = objects.keys().filter(|key| key.kind == Kind::Role && key.is_builtin());
            let invalid = Invalid::new(format!("there is no {}", candidates[0]));
            Err(invalid.suggesting(&name, built_in.map(|key| key.name.as_str())).into())
        }
    }
}
