//! `/graphqlws`: subscriptions over `graphql-transport-ws`, with the token in `connection_init`.

use std::{collections::HashSet, net::IpAddr, pin::pin, sync::Arc, time::Duration};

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
use futures::{SinkExt, StreamExt};
use http::HeaderMap;
use keelward_authority::{Caller, Result};
use keelward_identity::Door;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::timeout;

use super::{ClientAddress, Shared, session};
use crate::{Api, graphql::Sender};

const LARGEST_MESSAGE: usize = 128 << 10;
const MOST_SUBSCRIPTIONS: usize = 64;
const INIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that has stopped reading is not kept waiting for the reason.
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(200);
const FORBIDDEN: u16 = 4403;

pub(super) async fn upgrade(
    State(shared): State<Shared>,
    Extension(ClientAddress(client)): Extension<ClientAddress>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Response {
    let upgrade = upgrade
        .protocols(["graphql-transport-ws"])
        .max_message_size(LARGEST_MESSAGE)
        .max_frame_size(LARGEST_MESSAGE)
        .read_buffer_size(4096);
    upgrade.on_upgrade(move |socket| serve(shared, client, session::cookie_token(&headers), socket))
}

fn close(code: u16, reason: &str) -> Message {
    Message::Close(Some(CloseFrame { code, reason: reason[..reason.floor_char_boundary(120)].into() }))
}

/// Clients differ in where they put the token.
async fn authenticate(api: &Api, init: &Message, cookie: Option<&str>, client: IpAddr) -> Result<Caller> {
    let init: Value = init.to_text().ok().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let given = ["token", "Authorization", "authorization"]
        .iter()
        .find_map(|key| init["payload"][key].as_str())
        .filter(|_| init["type"] == "connection_init");
    api.identity
        .authenticate(given.map(|text| text.trim_start_matches("Bearer ")).or(cookie), Door::Api, Some(client))
        .await
}

/// Notes which subscriptions a message opens or closes. False when there are too many.
fn tally(open: &Mutex<HashSet<String>>, text: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Header {
        r#type: String,
        id: String,
    }
    let mut open = open.lock();
    match serde_json::from_str::<Header>(text) {
        Ok(Header { r#type, id }) if matches!(&*r#type, "subscribe" | "start") => _ = open.insert(id),
        Ok(Header { r#type, id }) if matches!(&*r#type, "complete" | "stop") => _ = open.remove(&id),
        _ => {}
    }
    open.len() <= MOST_SUBSCRIPTIONS
}

async fn serve(Shared { api, schema }: Shared, client: IpAddr, cookie: Option<String>, socket: WebSocket) {
    let (mut sink, mut source) = socket.split();
    let Ok(Some(Ok(init))) = timeout(INIT_TIMEOUT, source.next()).await else { return };
    let farewell = match authenticate(&api, &init, cookie.as_deref(), client).await {
        Err(error) => close(FORBIDDEN, &error.to_string()),
        Ok(caller) => {
            let open = Arc::new(Mutex::default());
            let received = futures::stream::iter([Ok(init)])
                .chain(source)
                .take_while(|message| std::future::ready(message.is_ok()));
            let texts = received.filter_map(|message| {
                std::future::ready(if let Ok(Message::Text(text)) = message { Some(text.to_string()) } else { None })
            });
            let counted = open.clone();
            let texts = texts.take_while(move |text| std::future::ready(tally(&counted, text)));
            let mut data = Data::default();
            data.insert(Sender { caller: caller.clone(), client });
            let mut replies = pin!(Protocol::new(schema, texts, WebSocketProtocols::GraphQLWS).connection_data(data));
            // The next item is not fetched until this one is sent, so a slow reader costs one message.
            let relay = async {
                loop {
                    match replies.next().await {
                        Some(WsMessage::Text(text))
                            if tally(&open, &text) && sink.send(text.as_str().into()).await.is_ok() => {}
                        Some(WsMessage::Close(code, reason)) => return close(code, &reason),
                        _ => {
                            return close(
                                4429,
                                &format!("a connection holds at most {MOST_SUBSCRIPTIONS} subscriptions"),
                            );
                        }
                    }
                }
            };
            tokio::select! {
                biased;
                error = api.identity.credential_ended(&caller) => close(FORBIDDEN, &error.to_string()),
                farewell = relay => farewell,
            }
        }
    };
    let _ = timeout(FAREWELL_TIMEOUT, sink.send(farewell)).await;
}
