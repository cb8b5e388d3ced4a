//! The log of a server or an agent, which goes to standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use super::options::LogFormat;

const DEFAULT_FILTER: &str = "warn,keelward=info,kube_client=off,kube_runtime=off,sqlx=error";

/// Starts to log, at the levels in `KEELWARD_LOG`.
pub fn start(format: LogFormat) {
    let filter = EnvFilter::try_from_env("KEELWARD_LOG").unwrap_or_else(|_| DEFAULT_FILTER.into());
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
}
