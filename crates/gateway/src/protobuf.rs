//! Kubernetes' own encoding, for which `k8s-openapi` has nothing. Whoever reads it declares the few fields that they
//! need, with the tags of Kubernetes' `.proto` files.

use prost::Message;

/// What the encoding begins with.
const MAGIC: &[u8] = b"k8s\0";

/// The wrapper around every object.
#[derive(Clone, Message)]
struct Envelope {
    #[prost(bytes, tag = "2")]
    raw: Vec<u8>,
}

/// Whether a body is in this encoding.
pub(crate) fn is_protobuf(body: &[u8]) -> bool {
    body.starts_with(MAGIC)
}

/// The object in a body, if it is one.
pub(crate) fn decode<T: Message + Default>(body: &[u8]) -> Option<T> {
    let envelope = Envelope::decode(body.strip_prefix(MAGIC)?).ok()?;
    T::decode(envelope.raw.as_slice()).ok()
}
