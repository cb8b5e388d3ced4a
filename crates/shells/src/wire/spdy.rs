//! Kubernetes' channels over SPDY/3.1. The client opens a stream for each, and names it in a compressed header.

use flate2::{Decompress, FlushDecompress};

use super::channels::{Channel, OnData, Sender, Unreadable, take_up_to};

/// What the compression of headers begins with. It is fixed by section 2.6.10.1 of the SPDY/3 specification.
pub(crate) const DICTIONARY: &[u8] = include_bytes!("spdy_dictionary.bin");

const HEADER_LENGTH: usize = 8;
/// The first two bytes of a control frame: its mark, and the version 3.
const CONTROL: [u8; 2] = [0x80, 3];
const LONGEST_CONTROL_FRAME: usize = 4096;

const SYN_STREAM: u16 = 1;
const SYN_REPLY: u16 = 2;
const RST_STREAM: u16 = 3;
const SETTINGS: u16 = 4;
const PING: u16 = 6;
const GOAWAY: u16 = 7;
const WINDOW_UPDATE: u16 = 9;

const BAD_HEADERS: Unreadable = Unreadable("the headers of a SPDY stream cannot be read");

pub(super) struct Spdy {
    from_client: Frames,
    from_cluster: Frames,
    streams: Streams,
}

/// The frames of one direction.
#[derive(Default)]
struct Frames {
    /// The beginning of a frame's header, or of a control frame.
    held: Vec<u8>,
    /// The channel of a data frame that has not all arrived, and how many bytes are to come.
    data: Option<(Channel, usize)>,
}

/// The streams that the client has opened.
struct Streams {
    opened: Vec<Stream>,
    /// All of the client's headers are one zlib stream.
    headers: Decompress,
}

struct Stream {
    id: u32,
    channel: Channel,
    is_accepted: bool,
}

impl Default for Spdy {
    fn default() -> Self {
        let streams = Streams { opened: Vec::new(), headers: Decompress::new(true) };
        Self { from_client: Frames::default(), from_cluster: Frames::default(), streams }
    }
}

impl Spdy {
    pub fn read(&mut self, sender: Sender, mut bytes: &[u8], on_data: OnData) -> Result<(), Unreadable> {
        let frames = match sender {
            Sender::Client => &mut self.from_client,
            Sender::Cluster => &mut self.from_cluster,
        };
        while !bytes.is_empty() {
            let Some((channel, to_come)) = frames.data else {
                frames.held.extend_from_slice(take_up_to(&mut bytes, 1));
                frames.read_held(sender, &mut self.streams)?;
                continue;
            };
            let piece = take_up_to(&mut bytes, to_come);
            on_data(channel, piece);
            frames.data = if piece.len() < to_come { Some((channel, to_come - piece.len())) } else { None };
        }
        Ok(())
    }

    pub fn frame_for_client(&self, channel: Channel, bytes: &[u8]) -> Option<Vec<u8>> {
        if self.from_cluster.data.is_some() || !self.from_cluster.held.is_empty() {
            return None;
        }
        let stream = self.streams.opened.iter().find(|stream| stream.channel == channel && stream.is_accepted)?;
        // The first byte of the length is the flags, of which there are none.
        Some([&stream.id.to_be_bytes(), &(bytes.len() as u32).to_be_bytes(), bytes].concat())
    }
}

impl Frames {
    /// Acts on what is held, if that is the header of a data frame, or a whole control frame.
    fn read_held(&mut self, sender: Sender, streams: &mut Streams) -> Result<(), Unreadable> {
        let Some((header, body)) = self.held.split_first_chunk::<HEADER_LENGTH>() else { return Ok(()) };
        let length = u32::from_be_bytes([0, header[5], header[6], header[7]]) as usize;

        if header[0] & 0x80 == 0 {
            let channel = streams.find(header)?.channel;
            if length > 0 {
                self.data = Some((channel, length));
            }
        } else if header[..2] != CONTROL || length > LONGEST_CONTROL_FRAME {
            return Err(Unreadable("a SPDY control frame is of another version, or too long"));
        } else if body.len() < length {
            return Ok(());
        } else {
            streams.read_control_frame(sender, u16::from_be_bytes([header[2], header[3]]), body)?;
        }
        self.held.clear();
        Ok(())
    }
}

impl Streams {
    /// The stream whose ID these bytes begin with.
    fn find(&mut self, mut bytes: &[u8]) -> Result<&mut Stream, Unreadable> {
        let id = take_number(&mut bytes);
        let stream = self.opened.iter_mut().find(|stream| Some(stream.id) == id);
        stream.ok_or(Unreadable("a SPDY frame is for no open stream"))
    }

    /// Kubernetes reads these frames by their sort, and not by their length. One that is longer would hide others.
    fn read_control_frame(&mut self, sender: Sender, sort: u16, mut body: &[u8]) -> Result<(), Unreadable> {
        match (sender, sort, body.len()) {
            (Sender::Client, SYN_STREAM, 10..) => self.open(body),
            (Sender::Cluster, SYN_REPLY, _) => {
                self.find(body)?.is_accepted = true;
                Ok(())
            }
            (_, PING, 4) | (_, RST_STREAM | GOAWAY | WINDOW_UPDATE, 8) => Ok(()),
            (_, SETTINGS, length) if take_number(&mut body).is_some_and(|count| 4 + 8 * count as usize == length) => {
                Ok(())
            }
            _ => Err(Unreadable("a SPDY control frame is of an unexpected sort or length")),
        }
    }

    fn open(&mut self, frame: &[u8]) -> Result<(), Unreadable> {
        let (mut fixed_part, compressed) = frame.split_at(10);
        let id = take_number(&mut fixed_part).ok_or(BAD_HEADERS)?;
        let channel = channel_named_in(&self.decompress(compressed)?).ok_or(BAD_HEADERS)?;
        if self.opened.iter().any(|stream| stream.id == id || stream.channel == channel) {
            return Err(Unreadable("a SPDY stream is opened twice"));
        }
        self.opened.push(Stream { id, channel, is_accepted: false });
        Ok(())
    }

    fn decompress(&mut self, compressed: &[u8]) -> Result<Vec<u8>, Unreadable> {
        let mut headers = Vec::with_capacity(LONGEST_CONTROL_FRAME);
        let start = self.headers.total_in();
        let used = |headers: &Decompress| (headers.total_in() - start) as usize;

        let mut outcome = self.headers.decompress_vec(compressed, &mut headers, FlushDecompress::Sync);
        if outcome.as_ref().is_err_and(|error| error.needs_dictionary().is_some()) {
            self.headers.set_dictionary(DICTIONARY).map_err(|_| BAD_HEADERS)?;
            let rest = &compressed[used(&self.headers)..];
            outcome = self.headers.decompress_vec(rest, &mut headers, FlushDecompress::Sync);
        }

        let is_whole = used(&self.headers) == compressed.len() && headers.len() < headers.capacity();
        if outcome.is_ok() && is_whole { Ok(headers) } else { Err(BAD_HEADERS) }
    }
}

/// The channel that a block of headers names, if it names one once and has nothing after its end.
fn channel_named_in(mut headers: &[u8]) -> Option<Channel> {
    let mut types = Vec::new();
    for _ in 0..take_number(&mut headers)? {
        let name = take_text(&mut headers)?;
        let value = take_text(&mut headers)?;
        if !name.is_ascii() {
            return None;
        }
        if name.eq_ignore_ascii_case(b"streamtype") {
            types.push(value);
        }
    }
    if !headers.is_empty() {
        return None;
    }
    match types[..] {
        [b"stdin"] => Some(Channel::Stdin),
        [b"stdout"] => Some(Channel::Stdout),
        [b"stderr"] => Some(Channel::Stderr),
        [b"error"] => Some(Channel::Status),
        [b"resize"] => Some(Channel::Resize),
        _ => None,
    }
}

fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(take_up_to(bytes, 4).try_into().ok()?))
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_number(bytes)? as usize;
    bytes.split_off(..length)
}
