//! Shells that are written byte by byte, as each protocol frames them.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compress, Compression, FlushCompress};
use http::HeaderMap;
use keelward_lab::check_each;

use crate::{wire::DICTIONARY, *};

const EXITED_WITH_3: &[u8] =
    br#"{"status":"Failure","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"3"}]}}"#;
const STREAM_TYPES: [&str; 5] = ["stdin", "stdout", "stderr", "error", "resize"];
const PROTOCOLS: [Protocol; 3] = [Protocol::Binary, Protocol::Base64, Protocol::Spdy];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Protocol {
    Binary,
    Base64,
    Spdy,
}

/// A shell whose bytes arrive `piece` at a time.
struct Shell {
    protocol: Protocol,
    observer: Observer,
    piece: usize,
    headers: Compress,
}

fn control_frame(sort: u8, body: &[u8]) -> Vec<u8> {
    [&[0x80, 3, 0, sort], &(body.len() as u32).to_be_bytes(), body].concat()
}

fn websocket_frame(first_byte: u8, payload: &[u8], is_masked: bool) -> Vec<u8> {
    let mask = if is_masked { vec![1, 2, 3, 4] } else { Vec::new() };
    let masked: Vec<u8> = (0..payload.len()).map(|at| payload[at] ^ mask.get(at % 4).unwrap_or(&0)).collect();
    let mask_bit = u8::from(is_masked) << 7;
    [&[first_byte, mask_bit | 126][..], &(payload.len() as u16).to_be_bytes(), &mask, &masked].concat()
}

impl Shell {
    fn open(protocol: Protocol, recording: Option<Recording>, piece: usize) -> Self {
        let (upgrade, name, version) = match protocol {
            Protocol::Binary => ("websocket", "sec-websocket-protocol", "v5.channel.k8s.io"),
            Protocol::Base64 => ("websocket", "sec-websocket-protocol", "v4.base64.channel.k8s.io"),
            Protocol::Spdy => ("SPDY/3.1", "x-stream-protocol-version", "v4.channel.k8s.io"),
        };
        let mut answer = HeaderMap::new();
        answer.insert("upgrade", upgrade.parse().unwrap());
        answer.insert(name, version.parse().unwrap());
        let observer = Observer::new(Wire::chosen_in(&answer), recording.as_ref().map(Transcript::new));
        let mut headers = Compress::new(Compression::default(), true);
        headers.set_dictionary(DICTIONARY).unwrap();

        let mut shell = Self { protocol, observer, piece, headers };
        if protocol == Protocol::Spdy {
            for (id, name) in (1_u32..).step_by(2).zip(STREAM_TYPES) {
                let opening = shell.syn_stream(id, name);
                shell.send(true, &opening).unwrap();
                shell.send(false, &control_frame(2, &id.to_be_bytes())).unwrap();
            }
        }
        shell
    }

    fn recorded(protocol: Protocol, command: &str, has_terminal: bool) -> Self {
        let command = command.split_whitespace().map(String::from).collect();
        Self::open(protocol, Some(Recording { command, has_terminal, ..Recording::default() }), usize::MAX)
    }

    fn syn_stream(&mut self, id: u32, name: &str) -> Vec<u8> {
        let block = [b"\0\0\0\x01\0\0\0\x0astreamtype\0\0\0", &[name.len() as u8][..], name.as_bytes()].concat();
        let mut body = Vec::with_capacity(256);
        body.extend(id.to_be_bytes().into_iter().chain([0; 6]));
        self.headers.compress_vec(&block, &mut body, FlushCompress::Sync).unwrap();
        control_frame(1, &body)
    }

    fn frame(&self, is_client: bool, channel: u8, data: &[u8]) -> Vec<u8> {
        match self.protocol {
            Protocol::Binary => websocket_frame(0x82, &[&[channel], data].concat(), is_client),
            Protocol::Base64 => {
                websocket_frame(0x81, format!("{channel}{}", BASE64_STANDARD.encode(data)).as_bytes(), is_client)
            }
            Protocol::Spdy => [&[0, 0, 0, 2 * channel + 1], &(data.len() as u32).to_be_bytes(), data].concat(),
        }
    }

    fn send(&mut self, is_client: bool, bytes: &[u8]) -> Result<(), Unreadable> {
        let take = if is_client { Observer::client_sent } else { Observer::cluster_sent };
        bytes.chunks(self.piece).try_for_each(|piece| take(&mut self.observer, piece, Duration::from_millis(1500)))
    }

    fn client(&mut self, channel: u8, data: &[u8]) {
        self.send(true, &self.frame(true, channel, data)).unwrap();
    }

    fn cluster(&mut self, channel: u8, data: &[u8]) {
        self.send(false, &self.frame(false, channel, data)).unwrap();
    }

    /// The text of its input, its output and its resizes, and its transfers.
    fn finish(&mut self) -> ([String; 3], Vec<Transfer>) {
        let transcript = self.observer.transcript().unwrap();
        let transfers = transcript.finish(Duration::from_secs(2));
        let events = Event::parse_lines(&transcript.take_lines()).unwrap();
        let text_of = |kind| events.iter().filter(|event| event.kind == kind).map(|event| &*event.text).collect();
        ([EventKind::Input, EventKind::Output, EventKind::Resize].map(text_of), transfers)
    }
}

#[test]
fn each_protocol_gives_the_same_transcript_however_its_bytes_are_split() {
    let cases = PROTOCOLS.into_iter().flat_map(|protocol| [1, 3, 7, usize::MAX].map(|piece| (protocol, piece)));
    check_each(cases, |(protocol, piece)| {
        let mut shell = Shell::open(protocol, Some(Recording::default()), piece);
        shell.client(4, b"{\"Width\":132,\"Height\":43}\n");
        shell.client(0, "echo é\n".as_bytes());
        shell.cluster(1, b"");
        shell.cluster(1, b"\xc3");
        shell.cluster(1, b"\xa9\n");
        shell.client(1, b"forged");
        shell.cluster(2, b"caf\xe9\n");
        assert_eq!(shell.observer.exit_status(), None);
        shell.cluster(3, EXITED_WITH_3);
        assert_eq!(shell.observer.exit_status(), Some(3));
        assert_eq!(shell.finish(), (["echo é\n", "é\ncaf\u{fffd}\n", "132x43"].map(String::from), Vec::new()));
    });
}

#[test]
fn input_is_kept_only_without_a_terminal() {
    check_each([(true, ""), (false, "hunter2\n")], |(has_terminal, kept)| {
        let mut shell = Shell::recorded(Protocol::Binary, "sh", has_terminal);
        shell.client(0, b"hunter2\n");
        assert_eq!(shell.finish().0[0], kept);
    });
}

#[test]
fn a_binary_channel_leaves_its_size_and_hash_and_a_script_cannot_pass_for_one() {
    let mut copy = Shell::recorded(Protocol::Binary, "tar -xmf -", false);
    copy.client(0, b"a\0");
    copy.client(0, b"b");
    let sha256 = "59b271ae1bbcb1d31d41929817f4b16fb439eb4f31520b5ad1d5ce98920a7138".into();
    assert_eq!(copy.finish(), (Default::default(), vec![Transfer { channel: "stdin".into(), bytes: 3, sha256 }]));

    check_each(["/bin/sh", "bash -s", "env sh", "sh -c sh", "python3", ""], |command| {
        let mut script = Shell::recorded(Protocol::Binary, command, false);
        script.client(0, b"#\0\nreboot\n");
        script.cluster(1, b"PATH=/bin\0");
        assert_eq!(script.finish().0, ["#\0\nreboot\n", "PATH=/bin\0", ""]);
    });

    let mut log = Shell::recorded(Protocol::Binary, "cat app.log", false);
    log.cluster(1, &[&[b'x'; 8000][..], b"\0more"].concat());
    assert!(log.finish().0[1].ends_with("more"));
}

#[test]
fn frames_that_could_be_read_in_two_ways_close_a_recorded_shell_and_no_other() {
    type Frames = fn(&mut Shell) -> Vec<u8>;
    let cases: [(Protocol, &str, Frames); 8] = [
        (Protocol::Binary, "fragments", |_| websocket_frame(0x02, b"\x04", true)),
        (Protocol::Binary, "no known sort", |_| websocket_frame(0x83, b"\0id", true)),
        (Protocol::Binary, "extension", |_| websocket_frame(0xc2, b"\0id", true)),
        (Protocol::Base64, "not base64", |_| websocket_frame(0x81, b"0aW\nQ=", true)),
        (Protocol::Spdy, "sort or length", |shell| {
            control_frame(6, &[vec![0; 4], shell.frame(true, 0, b"id")].concat())
        }),
        (Protocol::Spdy, "no open stream", |shell| shell.frame(true, 9, b"id")),
        (Protocol::Spdy, "opened twice", |shell| shell.syn_stream(11, "stdin")),
        (Protocol::Spdy, "cannot be read", |shell| shell.syn_stream(11, "stdin\0resize")),
    ];
    check_each(cases, |(protocol, words, frames)| {
        let mut recorded = Shell::recorded(protocol, "sh", false);
        let bytes = frames(&mut recorded);
        assert!(recorded.send(true, &bytes).unwrap_err().to_string().contains(words));
        assert!(recorded.observer.farewell("why").is_some());

        let mut unrecorded = Shell::open(protocol, None, usize::MAX);
        let bytes = frames(&mut unrecorded);
        assert_eq!(unrecorded.send(true, &bytes), Ok(()));
    });
}

#[test]
fn a_notice_is_a_frame_of_output_and_never_lands_inside_another() {
    check_each(PROTOCOLS, |protocol| {
        let mut shell = Shell::recorded(protocol, "sh", true);
        let frame = shell.frame(false, 1, b"$ ");
        let mut notice = Some("hello".into());
        for byte in &frame[..frame.len() - 1] {
            shell.send(false, &[*byte]).unwrap();
            assert_eq!((shell.observer.take_notice(&mut notice), shell.observer.farewell("why")), (Vec::new(), None));
        }
        shell.send(false, &frame[frame.len() - 1..]).unwrap();
        shell.send(false, &shell.observer.take_notice(&mut notice)).unwrap();
        assert_eq!(notice, None);
        assert_eq!(shell.finish().0[1], "$ hello\r\n");
    });
}

#[test]
fn a_search_reads_lines_as_the_screen_showed_them() {
    let long_line = format!("{}DROP TABLE{}", "x".repeat(8190), "y".repeat(20_000));
    let cases = [
        (vec!["$ d", "r", "op t", "able\r\n"], Some(1)),
        (vec!["\x1b[31mDROP\x1b[", "0m TABLE\n", "drop table"], Some(2)),
        (vec!["drop cable\x08\x08\x08\x08\x08\x1b[Jtable\n"], Some(1)),
        (vec![&long_line], Some(1)),
        (vec!["drop \n", "table\n"], None),
    ];
    check_each(cases, |(pieces, count)| {
        let mut search = TextSearch::new("Drop table", &[]);
        for text in pieces {
            search.read(&Event { seconds: 1.0, kind: EventKind::Output, text: text.into() });
        }
        assert_eq!(search.finish().map(|hit| hit.count), count);
    });
    assert_eq!(TextSearch::new("rm -rf", &["rm".into(), "-rf".into()]).finish().unwrap().line, "rm -rf");
}

#[test]
fn playing_draws_and_does_nothing_else() {
    let cases = [
        ("\x1b[1;31mred\x1b[0m\r\n\x1b[?1049h", "\x1b[1;31mred\x1b[0m\r\n\x1b[?1049h"),
        ("a\x1b]52;c;cm0gLXJm\x07b", "ab"),
        ("a\x1b[6n\x1b[c\x1b[>0q\x1b[21t\x1b[?u\x1bZ\x05b", "ab"),
        ("a\x1bP$qm\x1b\\\x1b[?1000;25h\u{9b}b", "a\x1b[?25hb"),
    ];
    check_each(cases, |(output, safe)| {
        let mut filter = SafeOutput::default();
        assert_eq!(output.chars().map(|piece| filter.filter(&piece.to_string())).collect::<String>(), safe);
    });
}
