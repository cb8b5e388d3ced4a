//! Tunnels over a pipe in memory, on a clock that the tests move.

use std::time::Duration;

use futures::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional, duplex, split},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_tungstenite::tungstenite::protocol::Role;

use crate::{
    handshake::Socket,
    health::Health,
    messages::{DEAD_AFTER, SILENT_AFTER},
    protocol::Hello,
    stream::{IncomingStream, Stream},
    tunnel::Tunnel,
};

const ECHO: u64 = 1;
const FLOOD: u64 = 2;

async fn serve(incoming: IncomingStream) -> std::io::Result<()> {
    match incoming.target {
        ECHO => {
            let (mut reader, mut writer) = split(incoming.accept().await?);
            copy(&mut reader, &mut writer).await?;
        }
        FLOOD => {
            copy(&mut tokio::io::repeat(7), &mut incoming.accept().await?).await?;
        }
        _ => {}
    }
    Ok(())
}

/// The calling end, the serving end, and a switch that stops the bytes between them without closing anything.
async fn connect() -> (Tunnel, Tunnel, watch::Sender<bool>) {
    let ((near, mut near_wire), (far, mut far_wire)) = (duplex(1 << 16), duplex(1 << 16));
    let (is_cut, mut watching) = watch::channel(false);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = copy_bidirectional(&mut near_wire, &mut far_wire) => return,
                _ = watching.wait_for(|is_cut| *is_cut) => {}
            }
            if watching.wait_for(|is_cut| !is_cut).await.is_err() {
                return;
            }
        }
    });
    let calling = Tunnel::calling(Socket::over(near, Role::Server).await);
    (calling, Tunnel::serving(Socket::over(far, Role::Client).await, serve), is_cut)
}

async fn echoes(stream: &mut Stream) -> bool {
    stream.write_u8(42).await.is_ok() && stream.read_u8().await.is_ok_and(|byte| byte == 42)
}

fn health(tunnel: &Tunnel) -> Health {
    *tunnel.health().borrow()
}

#[tokio::test(start_paused = true)]
async fn streams_whose_readers_have_stalled_hold_up_no_other() {
    let (calling, _serving, _wire) = connect().await;
    let mut stalled = join_all((0..20).map(|_| calling.open(FLOOD))).await;
    sleep(Duration::from_secs(1)).await;

    for stream in join_all((0..1000).map(|_| calling.open(ECHO))).await {
        assert!(echoes(&mut stream.unwrap()).await);
    }
    let mut flood = vec![0; 4 << 20];
    stalled[0].as_mut().unwrap().read_exact(&mut flood).await.unwrap();
    assert!(flood.iter().all(|byte| *byte == 7));
}

#[tokio::test(start_paused = true)]
async fn a_stream_fails_to_open_if_it_is_not_served_or_goes_the_wrong_way() {
    let (calling, serving, _wire) = connect().await;
    assert!(calling.open(99).await.is_err());
    assert!(serving.open(ECHO).await.is_err());
    assert!(echoes(&mut calling.open(ECHO).await.unwrap()).await);
}

#[tokio::test(start_paused = true)]
async fn a_short_silence_spares_the_streams_and_a_long_one_ends_them() {
    let (calling, _serving, is_cut) = connect().await;
    let mut stream = calling.open(ECHO).await.unwrap();
    sleep(10 * DEAD_AFTER).await;
    assert_eq!(health(&calling), Health::Answering);

    is_cut.send_replace(true);
    sleep(2 * SILENT_AFTER).await;
    assert_eq!(health(&calling), Health::Silent);
    is_cut.send_replace(false);
    assert!(echoes(&mut stream).await);
    assert_eq!(health(&calling), Health::Answering);

    is_cut.send_replace(true);
    timeout(2 * DEAD_AFTER, calling.closed()).await.unwrap();
    assert!(!echoes(&mut stream).await);
}

#[tokio::test(start_paused = true)]
async fn an_end_that_is_leaving_still_serves_and_one_that_is_closed_does_not() {
    let (calling, serving, _wire) = connect().await;
    let mut stream = calling.open(ECHO).await.unwrap();
    serving.announce_leaving();
    calling.health().wait_for(|health| *health == Health::Leaving).await.unwrap();
    assert!(echoes(&mut stream).await);

    calling.close();
    timeout(SILENT_AFTER / 2, serving.closed()).await.unwrap();
    assert!(!echoes(&mut stream).await);
}

/// Never change this text: agents that send it stay in clusters.
#[test]
fn the_first_form_of_hello_is_read_and_so_is_one_with_more_fields() {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
    let first = r#"{"version":"0.1.0","host":"h","clusterUid":"u","enrolment":"e","keys":["k"]}"#;
    keelward_lab::check_each([first.to_owned(), first.replace('{', r#"{"later":1,"#)], |json| {
        let hello = Hello::from_token(&BASE64_URL_SAFE_NO_PAD.encode(json)).unwrap();
        assert_eq!(hello.to_token(), BASE64_URL_SAFE_NO_PAD.encode(first));
    });
}
