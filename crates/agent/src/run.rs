//! The life of an agent.

use std::{path::PathBuf, sync::Arc, time::Duration};

use keelward_fleet::{Failure, Transport, kubeconfig::Operator};
use keelward_kubernetes::agent::Enrolment;
use tokio::{sync::watch, time::sleep};

use crate::{dialing::Dialer, expiry::Sweeper, relay::Relay, secrets::Secrets, tokens::Tokens};

const START_RETRY_DELAY: Duration = Duration::from_secs(2);
/// How soon an agent notices that its installation was applied again.
const ENROLMENT_POLL: Duration = Duration::from_secs(5);
/// How long requests that are under way have to finish, once the server has been told to send no more.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// Serves a cluster until `stop` is ready. `own` has the rights of the agent's ServiceAccount there, and `host` is
/// what the cluster's status will call this agent. `ready_file` is made when the server has first admitted it.
///
/// It waits for the cluster and for its installation, so it can be started before either is there.
pub async fn run(
    own: Operator,
    host: String,
    ready_file: Option<PathBuf>,
    stop: impl Future<Output = ()>,
) -> keelward_authority::Result<()> {
    let own = Arc::new(own);
    let transport = Transport::new(&own.endpoint)?;
    let secrets = Arc::new(Secrets::new(own.clone()));
    let mut stop = std::pin::pin!(stop);
    let (enrolment, tokens) = tokio::select! {
        installation = wait_for_installation(&own, &secrets) => installation,
        () = &mut stop => return Ok(()),
    };

    let relay = Arc::new(Relay { server: own.endpoint.server.clone(), transport, tokens: tokens.clone(), secrets });
    let enrolment = watch::Sender::new(enrolment);
    let dialer = Dialer::new(relay.clone(), host);
    let sweeper = Sweeper { tokens: &tokens, dialer: &dialer };
    tokio::select! {
        () = dialer.run(enrolment.subscribe()) => {}
        () = follow_enrolment(&relay.secrets, &enrolment) => {}
        () = tokens.keep_renewing() => {}
        () = sweeper.run() => {}
        () = report_readiness(&dialer, ready_file) => {}
        () = stop => {}
    }
    tracing::info!("stopping");
    if dialer.announce_leaving() {
        sleep(STOP_GRACE).await;
    }
    Ok(())
}

async fn wait_for_installation(own: &Arc<Operator>, secrets: &Secrets) -> (Enrolment, Arc<Tokens>) {
    let mut last_failure = None;
    loop {
        let attempt = async { Ok::<_, Failure>((secrets.enrolment().await?, Tokens::request(own.clone()).await?)) };
        match attempt.await {
            Ok(installation) => return installation,
            Err(failure) if last_failure.as_ref() == Some(&failure) => {}
            Err(failure) => {
                tracing::warn!(api_server = %own.endpoint.server, %failure, "waiting for the cluster");
                last_failure = Some(failure);
            }
        }
        sleep(START_RETRY_DELAY).await;
    }
}

/// It never returns. A later outage is the server's or the network's, and no reason to hold up a rollout.
async fn report_readiness(dialer: &Dialer, file: Option<PathBuf>) {
    if let Some(file) = file {
        dialer.next_connection().await;
        if let Err(error) = tokio::fs::write(&file, "").await {
            tracing::warn!(file = %file.display(), %error, "cannot report that the agent is ready");
        }
    }
    std::future::pending().await
}

/// While the Secret cannot be read, what it last held stands.
async fn follow_enrolment(secrets: &Secrets, known: &watch::Sender<Enrolment>) {
    loop {
        sleep(ENROLMENT_POLL).await;
        if let Ok(enrolment) = secrets.enrolment().await
            && enrolment != *known.borrow()
        {
            tracing::info!("the installation has a new enrolment");
            known.send_replace(enrolment);
        }
    }
}
