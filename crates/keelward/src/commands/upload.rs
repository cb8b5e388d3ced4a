//! Sending local policy files to a server.
//!
//! The files are loaded here, and the server gets their objects as one JSON source. A credential that a file names by
//! variable or by path is filled in here too: the server reads neither on a caller's behalf.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use keelward_policy::{
    Facts, Policy,
    load::Bundle,
    object::{Credential, Object},
};
use serde_json::Value;

use crate::{
    client::{ApiError, graphql::policy::SourceInput},
    input,
};

/// Policy files that are ready to be sent.
pub struct Upload {
    /// The files as they were read, for showing a problem at its line.
    pub bundle: Bundle,
    /// What the server gets.
    pub sources: Vec<SourceInput>,
}

impl Upload {
    /// Loads the files. Each credential in them is replaced by what `credential_to_send` returns for it.
    pub fn prepare(files: &[PathBuf], credential_to_send: impl Fn(&Credential) -> Result<Credential>) -> Result<Self> {
        let bundle = Bundle::load(input::sources(files)?);
        if !bundle.is_whole() {
            // Some objects cannot be read. The errors among the others are reported too, to save the user a round.
            let readable = Policy::compile(bundle.objects.clone(), Facts::default());
            input::report(&bundle.report(readable.errors().iter().cloned()))?;
        }
        ensure!(!bundle.objects.is_empty(), "there are no objects in the input");

        let mut objects = Vec::new();
        for original in bundle.written() {
            let mut object = Object::clone(original);
            for (field, _destination, credential) in object.spec.credentials_mut() {
                *credential = credential_to_send(credential).with_context(|| format!("{}: {field}", original.key))?;
            }
            objects.push(object.to_json());
        }

        let source = SourceInput { name: "objects.json".to_owned(), text: Value::Array(objects).to_string() };
        Ok(Self { bundle, sources: vec![source] })
    }
}

/// Reads a credential that is named by variable or by file. Any other is returned as it is.
///
/// A policy under review must not be able to send the applier's own token to its author, so Keelward's own variables
/// are refused, and so is any value that contains `own_token`.
pub fn resolve_credential(credential: &Credential, own_token: &str) -> Result<Credential> {
    let value = match credential {
        Credential::FromEnv(name) if name.starts_with("KEELWARD_") => {
            bail!("Keelward's own variables cannot be a credential")
        }
        Credential::FromEnv(name) => match env::var(name) {
            Ok(value) if !value.is_empty() => value,
            _ => bail!("the variable {name} is not set"),
        },
        Credential::FromFile(path) => input::read_secret(Path::new(path))?,
        given => return Ok(given.clone()),
    };
    ensure!(!value.contains(own_token), "it holds your own Keelward token, which cannot be a credential");
    Ok(Credential::Value(value))
}

/// Passes on the outcome of a call. If the server objected to some objects, shows each at its line in the local files.
pub fn locate_problems<T>(bundle: &Bundle, outcome: Result<T>) -> Result<T> {
    if let Err(error) = &outcome
        && let Some(api_error) = error.downcast_ref::<ApiError>()
    {
        input::report(&bundle.report(api_error.problems.clone()))?;
    }
    outcome
}
