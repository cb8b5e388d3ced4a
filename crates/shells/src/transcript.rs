//! From the bytes of a shell's channels to the events that are kept.

use std::time::Duration;

use aws_lc_rs::digest::{Context, SHA256};
use encoding_rs::{Decoder, UTF_8};
use serde::Deserialize;

use crate::{
    event::{Event, EventKind},
    recording::{Recording, Transfer},
    wire::Channel,
};

/// Programs that run what they read, unless they are given `-c`.
const SHELLS: [&str; 8] = ["sh", "ash", "bash", "dash", "ksh", "zsh", "fish", "busybox"];

/// As for Git, a zero byte among this many first bytes is what makes a channel binary.
const TELLING_BYTES: u64 = 8000;

/// A message with a size is far shorter.
const LONGEST_RESIZE: usize = 256;

/// What is to be kept of one shell. It holds only the events that have not been taken.
pub struct Transcript {
    /// There is none on a terminal.
    stdin: Option<Flow>,
    stdout: Flow,
    stderr: Flow,
    /// The beginning of a message with a size.
    resize: Vec<u8>,
    lines: Vec<u8>,
}

/// The bytes of one channel.
struct Flow {
    name: &'static str,
    kind: EventKind,
    /// Holds the first bytes of a character whose last have not arrived.
    decoder: Decoder,
    /// The digest of every byte, unless they are kept as text whatever they are.
    digest: Option<Context>,
    length: u64,
    is_binary: bool,
}

#[derive(Deserialize)]
struct Size {
    #[serde(rename = "Width", alias = "width")]
    columns: u16,
    #[serde(rename = "Height", alias = "height")]
    rows: u16,
}

impl Transcript {
    /// The transcript of a shell that is about to open.
    pub fn new(shell: &Recording) -> Self {
        // In a session, one zero byte must not hide all that follows it.
        let may_be_binary = !shell.has_terminal && !may_run_its_input(&shell.command);
        Self {
            stdin: if shell.has_terminal { None } else { Some(Flow::new("stdin", EventKind::Input, may_be_binary)) },
            stdout: Flow::new("stdout", EventKind::Output, may_be_binary),
            stderr: Flow::new("stderr", EventKind::Output, may_be_binary),
            resize: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// How many bytes [`Transcript::take_lines`] would give.
    pub fn waiting_bytes(&self) -> usize {
        self.lines.len()
    }

    /// Takes out the events so far, one on each line.
    pub fn take_lines(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.lines)
    }

    /// Adds the last events, and gives the size and the digest of each channel that was not text.
    pub fn finish(&mut self, time: Duration) -> Vec<Transfer> {
        let mut transfers = Vec::new();
        for flow in self.stdin.iter_mut().chain([&mut self.stdout, &mut self.stderr]) {
            match flow.digest.take() {
                Some(digest) if flow.is_binary => {
                    let sha256 = hex::encode(digest.finish());
                    transfers.push(Transfer { channel: flow.name.into(), bytes: flow.length, sha256 });
                }
                _ => write(&mut self.lines, time, flow.kind, flow.decode(&[], true)),
            }
        }
        transfers
    }

    pub(crate) fn take_in(&mut self, channel: Channel, bytes: &[u8], time: Duration) {
        match (channel, &mut self.stdin) {
            (Channel::Stdin, Some(stdin)) => stdin.take_in(bytes, time, &mut self.lines),
            (Channel::Stdout, _) => self.stdout.take_in(bytes, time, &mut self.lines),
            (Channel::Stderr, _) => self.stderr.take_in(bytes, time, &mut self.lines),
            (Channel::Resize, _) => self.take_in_sizes(bytes, time),
            (Channel::Stdin | Channel::Status, _) => {}
        }
    }

    /// Each size is a JSON object with no other inside it.
    fn take_in_sizes(&mut self, bytes: &[u8], time: Duration) {
        for &byte in bytes {
            if self.resize.len() < LONGEST_RESIZE {
                self.resize.push(byte);
            }
            if byte == b'}'
                && let Ok(Size { columns, rows }) = serde_json::from_slice(&std::mem::take(&mut self.resize))
                && columns > 0
                && rows > 0
            {
                write(&mut self.lines, time, EventKind::Resize, format!("{columns}x{rows}"));
            }
        }
    }
}

impl Flow {
    fn new(name: &'static str, kind: EventKind, may_be_binary: bool) -> Self {
        let digest = may_be_binary.then(|| Context::new(&SHA256));
        Self { name, kind, decoder: UTF_8.new_decoder_without_bom_handling(), digest, length: 0, is_binary: false }
    }

    /// What is not binary is kept as text, with a mark for each byte that is not UTF-8.
    fn take_in(&mut self, bytes: &[u8], time: Duration, lines: &mut Vec<u8>) {
        let telling = &bytes[..bytes.len().min(TELLING_BYTES.saturating_sub(self.length) as usize)];
        self.length += bytes.len() as u64;
        if let Some(digest) = &mut self.digest {
            digest.update(bytes);
            if !self.is_binary && telling.contains(&0) {
                self.is_binary = true;
                let remark = format!("{} is binary from here on, so only its size and hash are kept", self.name);
                write(lines, time, EventKind::Marker, remark);
            }
        }
        if !self.is_binary {
            write(lines, time, self.kind, self.decode(bytes, false));
        }
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) -> String {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _all_of_it = self.decoder.decode_to_string(bytes, &mut text, is_last);
        text
    }
}

fn write(lines: &mut Vec<u8>, time: Duration, kind: EventKind, text: String) {
    if !text.is_empty() {
        Event { seconds: time.as_millis() as f64 / 1000.0, kind, text }.write_line(lines);
    }
}

/// An attach has no command, and may be to a shell. A program with no arguments may be an interpreter.
fn may_run_its_input(command: &[String]) -> bool {
    let Some((program, arguments)) = command.split_first() else { return true };
    let is_shell = program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
    match arguments.last() {
        None => true,
        // As in `env sh` and `sh -c sh`.
        Some(last) if SHELLS.contains(&last.as_str()) => true,
        Some(_) => is_shell && !arguments.iter().any(|argument| argument == "-c"),
    }
}
