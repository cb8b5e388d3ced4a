//! The message with which a shell ends.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

/// The exit status in a status message. There is none if the command did not run, or the protocol is too old to say.
pub(crate) fn exit_status(message: &[u8]) -> Option<i32> {
    let status: Status = serde_json::from_slice(message).ok()?;
    if status.status.as_deref() == Some("Success") {
        return Some(0);
    }
    let causes = status.details?.causes?;
    causes.into_iter().find(|cause| cause.reason.as_deref() == Some("ExitCode"))?.message?.parse().ok()
}

/// The status message that makes a client fail with these words.
pub(crate) fn failure(why: &str, is_json: bool) -> Vec<u8> {
    if !is_json {
        return why.into();
    }
    let status = Status { status: Some("Failure".into()), message: Some(why.into()), ..Status::default() };
    serde_json::to_vec(&status).unwrap_or_default()
}
