//! The exec plugin, which keeps secrets out of kubeconfigs.
//!
//! When a plugin fails, kubectl runs it again for each of its next requests, half a dozen times in all. So a failure is
//! remembered for a moment: the person reads one line of ours, and is sent to one sign-in.
use std::{
    fs::{self, File},
    os::unix::process::parent_id,
    path::Path,
    time::Duration,
};

use anyhow::Result;
use jiff::Timestamp;
use keelward_fleet::kubeconfig::EXEC_API;
use keelward_identity::SignInOptions;
use keelward_policy::syntax::Name;
use serde_json::{Value, json};

use super::{Context, new_login, sign_in_again::usual_method};
use crate::{
    client::{
        ApiError, Client,
        saved::{Logins, create_config_folder},
    },
    output::{Finding, Format, say},
};

/// Holds the ID of the process for which the plugin last found no login, and the server's address.
const FAILURE_FILE: &str = "plugin-failure";
const FAILURE_MEMORY: Duration = Duration::from_secs(5);
/// Held during a sign-in, so that of several kubectls one opens a browser and the others wait.
const SIGN_IN_LOCK_FILE: &str = "sign-in.lock";

/// Prints a token for the gateway or, with `direct`, for one cluster's own API server.
pub async fn run(context: &Context, direct: Option<Name>) -> Result<()> {
    let client = match context.client().await {
        Err(signed_out) if is_refusal(&signed_out) => when_signed_out(context, signed_out).await?,
        other => other?,
    };
    match direct {
        Some(cluster) => {
            let direct = client.direct_token(&cluster).await?;
            print_exec_credential(&direct.token, Some(direct.expires_at.0))
        }
        None => print_exec_credential(&client.token, saved_expiry(&client)?),
    }
}

fn is_refusal(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(ApiError::is_refusal)
}

async fn when_signed_out(context: &Context, why: anyhow::Error) -> Result<Client> {
    let Ok(folder) = create_config_folder() else { return Err(why) };
    let failure_file = folder.join(FAILURE_FILE);
    let asker = format!("{} {}", parent_id(), context.connection.server()?.url);
    if has_just_failed(&failure_file, &asker) {
        return Err(Finding.into());
    }
    let outcome = sign_in(context, &folder, why).await;
    if outcome.is_err() {
        // Without the file, the line is only repeated.
        let _ = fs::write(failure_file, asker);
    }
    outcome
}

/// Only kubectl's own runs count. Someone who runs the plugin by hand twice is told twice.
fn has_just_failed(failure_file: &Path, asker: &str) -> bool {
    let age = fs::metadata(failure_file).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    std::env::var_os("KUBERNETES_EXEC_INFO").is_some()
        && age.is_some_and(|age| age < FAILURE_MEMORY)
        && fs::read_to_string(failure_file).is_ok_and(|last| last == asker)
}

/// Fails with `why` if there is nobody to sign in, or no provider to do it with.
async fn sign_in(context: &Context, folder: &Path, why: anyhow::Error) -> Result<Client> {
    let server = context.connection.server()?;
    let Some(method) = usual_method(context, &server)? else { return Err(why) };
    let providers = server.providers().await?;
    let can_choose = method.provider.as_ref().map_or(providers.len() == 1, |chosen| providers.contains(chosen));
    if !can_choose {
        return Err(why);
    }

    let lock = File::create(folder.join(SIGN_IN_LOCK_FILE))?;
    if lock.try_lock().is_err() {
        say("Waiting for the sign-in that another command has started");
        lock.lock()?;
        return context.client().await;
    }
    say(format!("You are signed out of {}", server.url));
    let options = SignInOptions { provider: method.provider.clone(), ..SignInOptions::default() };
    new_login::through_provider(&server, method, &options).await?;
    context.client().await
}

/// When the client's token expires. That is known only if it is the saved login's, and not one from the environment.
fn saved_expiry(client: &Client) -> Result<Option<Timestamp>> {
    match Logins::read()?.tokens(&client.server) {
        Some(saved) if saved.access == client.token => Ok(Some(saved.expires_at)),
        _ => Ok(None),
    }
}

/// Prints the answer that kubectl expects of an exec plugin. It is JSON whatever `-o` says.
fn print_exec_credential(token: &str, expires_at: Option<Timestamp>) -> Result<()> {
    let mut status = json!({"token": token});
    // Kubernetes writes times in whole seconds, and never as null, on which the Python client fails.
    if let Some(expires_at) = expires_at {
        status["expirationTimestamp"] = Value::String(format!("{expires_at:.0}"));
    }
    let credential =
        json!({"apiVersion": EXEC_API, "kind": "ExecCredential", "spec": {"interactive": false}, "status": status});
    Format::Json.document(&credential)
}
