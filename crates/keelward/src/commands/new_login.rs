//! Getting a login and saving it, for `login` and for the commands that sign in on their way.

use anyhow::Result;
use keelward_identity::SignInOptions;

use super::sign_in;
use crate::client::{
    Client, Server,
    graphql::identity::Me,
    saved::{Login, Logins, Method, Tokens},
};

/// Signs a person in, and saves their login.
pub(super) async fn through_provider(server: &Server, method: Method, options: &SignInOptions) -> Result<Me> {
    let session = if method.device {
        sign_in::by_device_code(server, options).await?
    } else {
        sign_in::in_browser(server, options, !method.no_browser).await?
    };
    verify_and_save(server, session.into(), method).await
}

/// Asks the server whose tokens these are, and only if it accepts them saves them.
pub(super) async fn verify_and_save(server: &Server, mut tokens: Tokens, method: Method) -> Result<Me> {
    let client = Client { server: server.clone(), token: tokens.access.clone() };
    let me = client.me().await?;
    tokens.expires_at = tokens.expires_at.min(me.expires_at.0);

    let login = Login { ca: server.ca.clone(), tokens: Some(tokens), method };
    Logins::edit(async |logins| {
        logins.current.get_or_insert_with(|| server.url.clone());
        logins.servers.insert(server.url.clone(), login);
        Ok(())
    })
    .await?;
    Ok(me)
}
