//! A query that a worker is running, and its messages on their way to the client.

use std::sync::Arc;

use futures::SinkExt;
use pgwire::error::PgWireResult;
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::data::{FieldDescription, RowDescription};
use sledger_api::requests::{RunSql, SqlEncoding, Wanted};
use sledger_api::{Error, Identity, Request, Zone};
use sledger_client::frames::{Frame, from_json};
use sledger_postgres::values::rows::message_length;
use sledger_tables::Parameter;

use super::errors::of_query;
use super::socket::Socket;
use crate::calls::{RemoteCaller, as_frames};
use crate::server::Server;
use crate::sql::postgres_answer::Description;
use crate::threads::{Answers, on_a_thread};

const BYTES_AT_ONCE: usize = 32 << 10;

pub struct Asker {
    pub server: Arc<Server>,
    pub identity: Identity,
    /// The name of the session's.
    pub zone: String,
}

pub struct Answer {
    pub description: Description,
    /// `None` once all has come.
    pieces: Option<Answers>,
    /// The present piece, and how much of it has been passed on.
    piece: Vec<u8>,
    passed: usize,
}

/// The next piece that is not empty, or `None` once the answer is whole.
async fn next(pieces: &mut Answers) -> PgWireResult<Option<Vec<u8>>> {
    loop {
        match pieces.recv().await {
            Some((Frame::Bytes, piece)) if !piece.is_empty() => return Ok(Some(piece)),
            Some((Frame::Value, _)) => return Ok(None),
            Some((Frame::Error, error)) => {
                return Err(of_query(&from_json(&error).unwrap_or_else(|error| error)));
            }
            Some(_) => {}
            None => {
                return Err(of_query(&Error::failed(
                    "the answer was cut off, since no one was reading it",
                )));
            }
        }
    }
}

impl Asker {
    pub async fn ask(
        &self,
        sql: &str,
        parameters: &[Parameter],
        wanted: Wanted,
    ) -> PgWireResult<Answer> {
        let (server, has_rows) = (self.server.clone(), !matches!(wanted, Wanted::Description));
        let request = RunSql {
            sql: sql.into(),
            encoding: SqlEncoding::Postgres { parameters: parameters.into(), wanted },
        };
        let counted = server.calls.count_call(&self.identity).map_err(|error| of_query(&error))?;
        let caller =
            RemoteCaller::new(self.identity.clone(), Zone::Named(self.zone.clone()), &server);
        let caller = caller.map_err(|error| of_query(&error))?;
        let mut pieces = on_a_thread(move |replies| {
            let _counted = counted;
            caller.answer(RunSql::NAME, &server, replies, as_frames, |call, _| {
                sledger_service::ask(&request, call)
            });
        });
        let description = from_json(&next(&mut pieces).await?.unwrap_or_default())
            .map_err(|error| of_query(&error))?;
        // Its worker is then free for the query itself.
        let pieces = if has_rows { Some(pieces) } else { next(&mut pieces).await.map(|_| None)? };
        Ok(Answer { description, pieces, piece: Vec::new(), passed: 0 })
    }
}

impl Answer {
    pub fn columns(&self) -> PgWireBackendMessage {
        let fields = self.description.columns.iter().map(|column| {
            let name = column.name.replace('\0', " ");
            FieldDescription::new(name, 0, 0, column.type_oid, -1, -1, column.is_binary.into())
        });
        PgWireBackendMessage::RowDescription(RowDescription::new(fields.collect()))
    }

    /// Takes up to `most` messages, and gives their number. With no socket, it drops them.
    pub async fn pass_on(
        &mut self,
        most: Option<u64>,
        mut socket: Option<&mut Socket>,
    ) -> PgWireResult<u64> {
        let mut count = 0;
        while most.is_none_or(|most| count < most) {
            let Some(length) = message_length(&self.piece[self.passed..]) else {
                let Some(pieces) = &mut self.pieces else { break };
                let piece = next(pieces).await?;
                self.pieces.take_if(|_| piece.is_none());
                (self.piece, self.passed) = (piece.unwrap_or_default(), 0);
                continue;
            };
            let message = &self.piece[self.passed..][..length];
            (self.passed, count) = (self.passed + length, count + 1);
            if let Some(socket) = &mut socket {
                socket.write_buffer_mut().extend_from_slice(message);
                if socket.write_buffer().len() >= BYTES_AT_ONCE {
                    socket.flush().await?;
                }
            }
        }
        Ok(count)
    }
}
