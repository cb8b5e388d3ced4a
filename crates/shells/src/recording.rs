//! What is known of a recorded shell, apart from its events. These are stored formats.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::event::{Event, EventKind};

/// The size of a terminal that never said what its size was.
const USUAL_SIZE: (u16, u16) = (80, 24);

/// One recorded exec or attach.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    /// Names it in commands and in the audit log.
    pub id: String,
    /// The ID in the audit records of the shell.
    pub request_id: String,
    /// Who opened it.
    pub principal: String,
    /// The cluster of its pod.
    pub cluster: String,
    /// The namespace of its pod.
    pub namespace: String,
    /// The name of its pod.
    pub pod: String,
    /// Empty if the client left it to the cluster, which it can for a pod with one container.
    pub container: String,
    /// `exec` or `attach`.
    pub kind: String,
    /// An attach has none.
    pub command: Vec<String>,
    /// Whether the client asked for a terminal, and for its output.
    pub has_terminal: bool,
    /// The ID of the just-in-time request whose grant allowed it, if one did.
    pub access_request: String,
    /// When it was allowed.
    pub started_at: Timestamp,
    /// There is none while it runs, and none if its server died.
    pub ending: Option<Ending>,
}

/// How a recorded shell ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    /// When it ended.
    pub at: Timestamp,
    /// For how many milliseconds it was open.
    pub duration_ms: u64,
    /// It is never [`RecordingState::Live`].
    pub state: RecordingState,
    /// The exit status of its command, if the cluster gave one.
    pub exit_status: Option<i32>,
    /// Why Keelward closed it, or why it did not open. It is empty if it ended by itself.
    pub reason: String,
    /// Its channels that were not text.
    pub transfers: Vec<Transfer>,
}

/// How much of its shell a recording holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RecordingState {
    /// All but the last second, and the shell goes on.
    Live,
    /// All of it.
    Complete,
    /// Its last seconds may be missing, because its server died or could not store them.
    Interrupted,
    /// The shell never opened through the gateway.
    Unopened,
    /// Someone has changed what is stored, and nothing of it can be trusted.
    Altered,
}

/// A channel that was binary, as in `kubectl cp`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// `stdin`, `stdout` or `stderr`.
    pub channel: String,
    /// How many bytes went over it in all.
    pub bytes: u64,
    /// Their SHA-256, in hexadecimal.
    pub sha256: String,
}

impl Recording {
    /// The first line of its asciicast. The terminal has the first size among `first_events`.
    pub fn asciicast_header(&self, first_events: &[Event]) -> Vec<u8> {
        let (columns, rows) = first_events.iter().find_map(Event::size).unwrap_or(USUAL_SIZE);
        let Self { principal, cluster, namespace, pod, .. } = self;
        let header = json!({
            "version": 2,
            "width": columns,
            "height": rows,
            "timestamp": self.started_at.as_second(),
            "command": self.command.join(" "),
            "title": format!("{principal} in {cluster}/{namespace}/{pod}"),
        });
        format!("{header}\n").into_bytes()
    }

    /// Some events as lines of its asciicast. A player is a terminal, where a line feed alone does not begin a line.
    pub fn asciicast_lines(&self, events: Vec<Event>) -> Vec<u8> {
        let mut lines = Vec::new();
        for mut event in events {
            if event.kind == EventKind::Output && !self.has_terminal {
                event.text = event.text.replace('\n', "\r\n");
            }
            event.write_line(&mut lines);
        }
        lines
    }

    /// The markers with which its asciicast ends. `seconds` is the time of its last event.
    pub fn last_markers(&self, state: RecordingState, mut seconds: f64) -> Vec<Event> {
        let mut remarks = Vec::new();
        if let Some(ending) = &self.ending {
            seconds = seconds.max(ending.duration_ms as f64 / 1000.0);
            for Transfer { channel, bytes, sha256 } in &ending.transfers {
                remarks.push(format!("{channel} had {bytes} bytes, with the SHA-256 {sha256}"));
            }
            if !ending.reason.is_empty() {
                remarks.push(format!("closed: {}", ending.reason));
            }
            if let Some(status) = ending.exit_status {
                remarks.push(format!("exit status {status}"));
            }
        }
        match state {
            RecordingState::Live => remarks.push("the shell was still running when this was read".into()),
            RecordingState::Interrupted => remarks.push("interrupted: its last seconds may be missing".into()),
            RecordingState::Complete | RecordingState::Unopened | RecordingState::Altered => {}
        }
        remarks.into_iter().map(|text| Event { seconds, kind: EventKind::Marker, text }).collect()
    }
}
