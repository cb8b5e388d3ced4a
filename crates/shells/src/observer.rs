//! Watching one shell go by.

use std::time::Duration;

use crate::{
    status,
    transcript::Transcript,
    wire::{Channel, Sender, Unreadable, Wire},
};

const LONGEST_STATUS: usize = 16 << 10;

/// Is shown every byte of a shell, before that byte is passed on.
pub struct Observer {
    /// An error once the shell has stopped making sense.
    wire: Result<Wire, Unreadable>,
    transcript: Option<Transcript>,
    status: Vec<u8>,
}

impl Observer {
    /// With a transcript, the shell is recorded.
    pub fn new(wire: Result<Wire, Unreadable>, transcript: Option<Transcript>) -> Self {
        Self { wire, transcript, status: Vec::new() }
    }

    /// Takes bytes from the client, at some time after the shell opened. If it fails, they must not be passed on.
    pub fn client_sent(&mut self, bytes: &[u8], time: Duration) -> Result<(), Unreadable> {
        if self.transcript.is_none() && self.wire.as_ref().is_ok_and(Wire::names_channels_in_each_frame) {
            return Ok(());
        }
        self.read(Sender::Client, bytes, time)
    }

    /// The same, for bytes from the cluster.
    pub fn cluster_sent(&mut self, bytes: &[u8], time: Duration) -> Result<(), Unreadable> {
        self.read(Sender::Cluster, bytes, time)
    }

    fn read(&mut self, sender: Sender, bytes: &[u8], time: Duration) -> Result<(), Unreadable> {
        let Self { wire, transcript, status } = self;
        // What a client writes to one of the cluster's channels goes nowhere, and must not pass for its output.
        let mut on_data = |channel: Channel, data: &[u8]| match (sender, channel) {
            (Sender::Cluster, Channel::Status) if status.len() < LONGEST_STATUS => status.extend_from_slice(data),
            (Sender::Cluster, Channel::Stdout | Channel::Stderr)
            | (Sender::Client, Channel::Stdin | Channel::Resize) => {
                if let Some(transcript) = transcript {
                    transcript.take_in(channel, data, time);
                }
            }
            _ => {}
        };
        let outcome = match wire {
            Ok(wire) => wire.read(sender, bytes, &mut on_data),
            Err(why) => Err(*why),
        };

        match outcome {
            // The shell is about to be closed, and the cluster's side of it still makes sense enough to say why.
            Err(why) if transcript.is_some() && sender == Sender::Client => Err(why),
            Err(why) => {
                *wire = Err(why);
                if transcript.is_some() { Err(why) } else { Ok(()) }
            }
            Ok(()) => Ok(()),
        }
    }

    /// The transcript of a recorded shell.
    pub fn transcript(&mut self) -> Option<&mut Transcript> {
        self.transcript.as_mut()
    }

    /// The exit status that the cluster has reported, if it has.
    pub fn exit_status(&self) -> Option<i32> {
        status::exit_status(&self.status)
    }

    /// Whether the cluster has said how the shell ended.
    pub fn has_status(&self) -> bool {
        !self.status.is_empty()
    }

    /// Takes a line out, as a frame for the client's terminal, if one can follow the cluster's bytes so far. Otherwise
    /// the line stays, and the result is empty.
    pub fn take_notice(&self, notice: &mut Option<String>) -> Vec<u8> {
        if let (Some(line), Ok(wire)) = (&notice, &self.wire)
            && let Some(frame) = wire.frame_for_client(Channel::Stdout, format!("{line}\r\n").as_bytes())
        {
            *notice = None;
            return frame;
        }
        Vec::new()
    }

    /// The last frames for a client whose shell is being closed, if they can follow the cluster's bytes so far.
    /// Without them, kubectl over SPDY would exit with 0.
    pub fn farewell(&self, why: &str) -> Option<Vec<u8>> {
        let wire = self.wire.as_ref().ok()?;
        if self.has_status() {
            return None;
        }
        let mut frames = wire.frame_for_client(Channel::Status, &status::failure(why, wire.has_json_status()))?;
        frames.extend_from_slice(wire.closing_frame());
        Some(frames)
    }
}
