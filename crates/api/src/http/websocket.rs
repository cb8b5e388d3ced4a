//! `/graphqlws`: subscriptions over `graphql-transport-ws`, with the token in `connection_init`.

use std::{collections::HashSet, future::ready, net::IpAddr, pin::pin, sync::Arc, time::Duration};

use async_graphql::{
    Data,
    http::{WebSocket as Protocol, WebSocketProtocols, WsMessage},
};
use axum::{
    Extension,
    extract::{
        State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket},
    },
    response::Response,
};
use futures::{
    SinkExt, StreamExt,
    stream::{self, BoxStream, SplitSink, SplitStream},
};
use http::HeaderMap;
use keelward_authority::CallerVerifier;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use tracing::{Instrument, Span};

use super::{
    cookies::SESSION_COOKIE,
    state::{ClientAddress, RouterState},
};
use crate::graphql::{context::Sender, schema::Schema};

const LARGEST_MESSAGE: usize = 128 << 10;
const READ_BUFFER_SIZE: usize = 4096;
const MOST_SUBSCRIPTIONS: usize = 64;
const INIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that has stopped reading is not kept waiting for the reason.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);
/// A close frame holds 125 bytes, with its code.
const LONGEST_CLOSE_REASON: usize = 120;
const FORBIDDEN: u16 = 4403;
const TOO_MANY_SUBSCRIPTIONS: u16 = 4429;

pub(super) async fn upgrade(
    State(state): State<RouterState>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let cookie_token = SESSION_COOKIE.read(&headers);
    let span = Span::current();
    upgrade
        .protocols(["graphql-transport-ws"])
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE)
        .read_buffer_size(READ_BUFFER_SIZE)
        .on_upgrade(move |socket| serve_connection(state, client, cookie_token, socket).instrument(span))
}

async fn serve_connection(state: RouterState, client: IpAddr, cookie_token: Option<String>, socket: WebSocket) {
    let (mut sink, mut source) = socket.split();
    let Ok(Some(Ok(init))) = timeout(INIT_TIMEOUT, source.next()).await else { return };
    let token = token_of_init(&init).or(cookie_token);

    let closing = match state.authenticate(token.as_deref(), client).await {
        Ok(caller) => {
            let sender = Sender { caller: caller.clone(), client };
            let credential_end = state.identity().clone().credential_ended(&caller);
            let subscriptions = serve_subscriptions(state.schema.clone(), sender, init, source, &mut sink);
            tokio::select! {
                biased;
                error = credential_end => close_message(FORBIDDEN, &error.to_string()),
                closing = subscriptions => closing,
            }
        }
        Err(error) => close_message(FORBIDDEN, &error.to_string()),
    };
    let _ = timeout(CLOSE_TIMEOUT, sink.send(closing)).await;
}

/// Runs the protocol from its first message, and returns the message to close the connection with.
async fn serve_subscriptions(
    schema: Schema,
    sender: Sender,
    init: Message,
    source: SplitStream<WebSocket>,
    sink: &mut SplitSink<WebSocket, Message>,
) -> Message {
    let open = Arc::new(OpenSubscriptions::default());
    let requests = received_texts(init, source, open.clone());
    let mut data = Data::default();
    data.insert(sender);
    let mut replies = pin!(Protocol::new(schema, requests, WebSocketProtocols::GraphQLWS).connection_data(data));

    // The next reply is not fetched until this one is sent, so a slow reader costs one message.
    while let Some(reply) = replies.next().await {
        let text = match reply {
            WsMessage::Text(text) => text,
            WsMessage::Close(code, reason) => return close_message(code, &reason),
        };
        open.track(&text);
        if open.are_too_many() || sink.send(Message::Text(text.into())).await.is_err() {
            break;
        }
    }
    // Either the limit has ended the loop, or the client has gone and will not read this.
    close_message(TOO_MANY_SUBSCRIPTIONS, &format!("a connection holds at most {MOST_SUBSCRIPTIONS} subscriptions"))
}

/// The client's text messages. They end when the connection fails, or before the one that opens too many subscriptions.
fn received_texts(
    init: Message,
    source: SplitStream<WebSocket>,
    open: Arc<OpenSubscriptions>,
) -> BoxStream<'static, String> {
    let messages = stream::iter([Ok(init)]).chain(source).take_while(|message| ready(message.is_ok()));
    let texts = messages.filter_map(|message| match message {
        Ok(Message::Text(text)) => ready(Some(text.to_string())),
        _ => ready(None),
    });
    let within_limit = texts.take_while(move |text| {
        open.track(text);
        ready(!open.are_too_many())
    });
    within_limit.boxed()
}

/// The token in a `connection_init` message. Clients differ in where they put it.
fn token_of_init(message: &Message) -> Option<String> {
    let message: Value = serde_json::from_str(message.to_text().ok()?).ok()?;
    if message["type"] != "connection_init" {
        return None;
    }
    let payload = &message["payload"];
    let given = ["token", "Authorization", "authorization"].into_iter().find_map(|key| payload[key].as_str())?;
    Some(given.trim_start_matches("Bearer ").into())
}

fn close_message(code: u16, reason: &str) -> Message {
    let reason = &reason[..reason.floor_char_boundary(LONGEST_CLOSE_REASON)];
    Message::Close(Some(CloseFrame { code, reason: reason.into() }))
}

/// The IDs of the subscriptions that are open on one connection.
#[derive(Default)]
struct OpenSubscriptions(Mutex<HashSet<String>>);

/// What every message about one subscription has.
#[derive(Deserialize)]
struct Envelope {
    r#type: String,
    id: String,
}

impl OpenSubscriptions {
    /// Notes whether a message, in either direction, opens or closes a subscription.
    fn track(&self, text: &str) {
        let Ok(envelope) = serde_json::from_str::<Envelope>(text) else { return };
        // The library takes the words of the older protocol too.
        match envelope.r#type.as_str() {
            "subscribe" | "start" => {
                self.0.lock().insert(envelope.id);
            }
            "complete" | "stop" => {
                self.0.lock().remove(&envelope.id);
            }
            _ => {}
        }
    }

    fn are_too_many(&self) -> bool {
        self.0.lock().len() > MOST_SUBSCRIPTIONS
    }
}

#[cfg(test)]
mod tests {
    use axum::extract::ws::Message;
    use keelward_lab::check_each;
    use serde_json::json;

    use super::{MOST_SUBSCRIPTIONS, OpenSubscriptions, token_of_init};

    #[test]
    fn a_token_is_read_from_connection_init_only() {
        let cases = [
            (json!({"type": "connection_init", "payload": {"token": "kw_a"}}), Some("kw_a")),
            (json!({"type": "connection_init", "payload": {"Authorization": "Bearer kw_a"}}), Some("kw_a")),
            (json!({"type": "connection_init"}), None),
            (json!({"type": "subscribe", "payload": {"token": "kw_a"}}), None),
            (json!("connection_init"), None),
        ];
        check_each(cases, |(message, expected)| {
            assert_eq!(token_of_init(&Message::Text(message.to_string().into())).as_deref(), expected);
        });
    }

    #[test]
    fn only_open_subscriptions_count_towards_the_limit() {
        let open = OpenSubscriptions::default();
        let track = |sort: &str, id: usize| open.track(&json!({"type": sort, "id": id.to_string()}).to_string());
        for id in 0..MOST_SUBSCRIPTIONS {
            track("subscribe", id);
        }
        track("complete", 0);
        track("subscribe", 100);
        assert!(!open.are_too_many());

        track("start", 101);
        assert!(open.are_too_many());
    }
}
