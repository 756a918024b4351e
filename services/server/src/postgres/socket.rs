//! A client's connection, as whole messages.

use std::task::Poll;

use anyhow::Result;
use futures::StreamExt;
use pgwire::messages::PgWireFrontendMessage;
use pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec};
use tokio_util::codec::Framed;

pub type Socket = Framed<MaybeTls, PgWireMessageServerCodec<String>>;

/// The library itself would gather a message of up to a gigabyte, from anyone.
pub async fn receive(socket: &mut Socket, most_bytes: usize) -> Result<PgWireFrontendMessage> {
    let next = std::future::poll_fn(|context| match socket.poll_next_unpin(context) {
        Poll::Pending if socket.read_buffer().len() > most_bytes => Poll::Ready(None),
        poll => poll,
    });
    Ok(next
        .await
        .transpose()?
        .unwrap_or_else(|| PgWireFrontendMessage::Terminate(Default::default())))
}
