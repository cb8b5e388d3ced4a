//! Kubernetes' channels over WebSocket. The first byte of each message is the number of its channel.

use std::io::Cursor;

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

use super::channels::{Channel, OnData, Sender, Unreadable, take_up_to};

/// The channels, by their numbers.
const CHANNELS: [Channel; 5] = [Channel::Stdin, Channel::Stdout, Channel::Stderr, Channel::Status, Channel::Resize];

/// A close frame with the code 1000.
pub(super) const NORMAL_CLOSE: [u8; 4] = [0x88, 2, 0x03, 0xe8];

/// A message in base64 is decoded whole. Others are read in pieces, and can be of any length.
const LONGEST_BASE64_MESSAGE: u64 = 4 << 20;

pub(super) struct WebSocket {
    from_client: Frames,
    from_cluster: Frames,
}

/// The frames of one direction.
struct Frames {
    is_base64: bool,
    /// The beginning of a header that has not all arrived.
    header: Vec<u8>,
    frame: Option<OpenFrame>,
    /// The unmasked payload that has not been handed on.
    payload: Vec<u8>,
}

/// A frame whose payload has not all arrived.
struct OpenFrame {
    is_data: bool,
    mask: Option<[u8; 4]>,
    length: u64,
    arrived: u64,
    channel_number: Option<u8>,
}

impl WebSocket {
    pub fn new(is_base64: bool) -> Self {
        let frames = || Frames { is_base64, header: Vec::new(), frame: None, payload: Vec::new() };
        Self { from_client: frames(), from_cluster: frames() }
    }

    pub fn read(&mut self, sender: Sender, mut bytes: &[u8], on_data: OnData) -> Result<(), Unreadable> {
        let frames = match sender {
            Sender::Client => &mut self.from_client,
            Sender::Cluster => &mut self.from_cluster,
        };
        while !bytes.is_empty() {
            if frames.frame.is_none() {
                frames.read_header_byte(take_up_to(&mut bytes, 1))?;
            }
            frames.read_payload(&mut bytes, on_data)?;
        }
        Ok(())
    }

    pub fn frame_for_client(&self, channel: Channel, bytes: &[u8]) -> Option<Vec<u8>> {
        let frames = &self.from_cluster;
        if frames.frame.is_some() || !frames.header.is_empty() {
            return None;
        }
        let number = CHANNELS.iter().position(|known| *known == channel)? as u8;
        let (sort, payload) = if frames.is_base64 {
            (Data::Text, format!("{number}{}", BASE64_STANDARD.encode(bytes)).into_bytes())
        } else {
            (Data::Binary, [&[number], bytes].concat())
        };

        let mut frame = Vec::new();
        let header = FrameHeader { opcode: OpCode::Data(sort), ..FrameHeader::default() };
        header.format(payload.len() as u64, &mut frame).ok()?;
        frame.extend(payload);
        Some(frame)
    }
}

impl Frames {
    fn read_header_byte(&mut self, byte: &[u8]) -> Result<(), Unreadable> {
        self.header.extend_from_slice(byte);
        let parsed = FrameHeader::parse(&mut Cursor::new(&self.header));
        let Some((header, length)) = parsed.map_err(|_| Unreadable("a WebSocket frame is of no known sort"))? else {
            return Ok(());
        };
        self.header.clear();

        // Kubernetes takes each fragment for a message of its own, with a channel of its own, and others would not.
        if !header.is_final || header.opcode == OpCode::Data(Data::Continue) {
            return Err(Unreadable("a WebSocket message is in fragments"));
        }
        if header.rsv1 || header.rsv2 || header.rsv3 {
            return Err(Unreadable("a WebSocket frame uses an extension"));
        }
        if self.is_base64 && length > LONGEST_BASE64_MESSAGE {
            return Err(Unreadable("a message in base64 is over 4 MiB"));
        }
        let is_data = matches!(header.opcode, OpCode::Data(_));
        self.frame = Some(OpenFrame { is_data, mask: header.mask, length, arrived: 0, channel_number: None });
        Ok(())
    }

    fn read_payload(&mut self, bytes: &mut &[u8], on_data: OnData) -> Result<(), Unreadable> {
        let Some(frame) = &mut self.frame else { return Ok(()) };
        let piece = take_up_to(bytes, usize::try_from(frame.length - frame.arrived).unwrap_or(usize::MAX));
        if frame.is_data {
            let start = self.payload.len();
            self.payload.extend_from_slice(piece);
            if let Some(mut mask) = frame.mask {
                mask.rotate_left((frame.arrived % 4) as usize);
                for (byte, key) in self.payload[start..].iter_mut().zip(mask.iter().cycle()) {
                    *byte ^= key;
                }
            }
        }
        frame.arrived += piece.len() as u64;

        let is_whole = frame.arrived == frame.length;
        if is_whole || !self.is_base64 {
            frame.hand_on(&self.payload, self.is_base64, on_data)?;
            self.payload.clear();
        }
        if is_whole {
            self.frame = None;
        }
        Ok(())
    }
}

impl OpenFrame {
    fn hand_on(&mut self, mut payload: &[u8], is_base64: bool, on_data: OnData) -> Result<(), Unreadable> {
        if self.channel_number.is_none()
            && let [first] = *take_up_to(&mut payload, 1)
        {
            self.channel_number = Some(if is_base64 { first.wrapping_sub(b'0') } else { first });
        }
        // Kubernetes drops what is on no channel, but for 255, which closes one.
        let Some(&channel) = self.channel_number.and_then(|number| CHANNELS.get(usize::from(number))) else {
            return Ok(());
        };
        if is_base64 {
            on_data(channel, &BASE64_STANDARD.decode(payload).map_err(|_| Unreadable("a message is not base64"))?);
        } else {
            on_data(channel, payload);
        }
        Ok(())
    }
}
