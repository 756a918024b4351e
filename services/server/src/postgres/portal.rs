//! A statement with its parameters, and how far it has run. A cursor is one too.

use futures::SinkExt;
use pgwire::error::PgWireResult;
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::copy::{CopyDone, CopyOutResponse};
use sledger_api::requests::Wanted;
use sledger_postgres::statement::Statement;
use sledger_tables::{CopyFormat, CopyOptions, Parameter};

use super::answer::{Answer, Asker};
use super::errors::failure;
use super::socket::Socket;

#[derive(Default)]
pub struct Portal {
    /// `None` for an empty one.
    pub statement: Option<Statement>,
    pub parameters: Vec<Parameter>,
    pub is_binary: Vec<bool>,
    /// Whether it outlasts its transaction.
    pub is_held: bool,
    pub progress: Progress,
}

#[derive(Default)]
pub enum Progress {
    #[default]
    Unstarted,
    Running(Answer),
    /// It has failed, or was cancelled. Running it again would give its first rows twice.
    Broken,
}

impl Portal {
    fn query(&self) -> &str {
        if let Some(Statement::Query(sql)) = &self.statement { sql } else { "" }
    }

    /// Its columns, without starting it.
    pub async fn describe(&self, asker: &Asker) -> PgWireResult<PgWireBackendMessage> {
        match &self.progress {
            Progress::Running(answer) => Ok(answer.columns()),
            _ => {
                Ok(asker.ask(self.query(), &self.parameters, Wanted::Description).await?.columns())
            }
        }
    }

    /// Its answer, which the caller puts back unless it fails.
    async fn take_answer(&mut self, asker: &Asker) -> PgWireResult<Answer> {
        match std::mem::replace(&mut self.progress, Progress::Broken) {
            Progress::Unstarted => {
                asker
                    .ask(
                        self.query(),
                        &self.parameters,
                        Wanted::Rows { is_binary: self.is_binary.clone() },
                    )
                    .await
            }
            Progress::Running(answer) => Ok(answer),
            Progress::Broken => {
                Err(failure("ERROR", "55000", "this query has failed, and cannot go on"))
            }
        }
    }

    /// Gives its columns.
    pub async fn start(&mut self, asker: &Asker) -> PgWireResult<PgWireBackendMessage> {
        let answer = self.take_answer(asker).await?;
        let columns = answer.columns();
        self.progress = Progress::Running(answer);
        Ok(columns)
    }

    /// Gives the number of rows.
    pub async fn fetch(
        &mut self,
        asker: &Asker,
        most: Option<u64>,
        socket: Option<&mut Socket>,
    ) -> PgWireResult<u64> {
        let mut answer = self.take_answer(asker).await?;
        let count = answer.pass_on(most, socket).await?;
        self.progress = Progress::Running(answer);
        Ok(count)
    }

    /// A cursor's rows are encoded as they are made, so the first FETCH decides their format.
    pub fn choose_format(&mut self, is_binary: &[bool]) -> PgWireResult<()> {
        let is_chosen = is_binary.is_empty()
            || is_binary == self.is_binary
            || !is_binary.contains(&true) && !self.is_binary.contains(&true);
        match self.progress {
            _ if is_chosen => {}
            Progress::Unstarted => self.is_binary = is_binary.into(),
            _ => {
                return Err(failure(
                    "ERROR",
                    "0A000",
                    "a cursor's rows are either all text or all binary",
                ));
            }
        }
        Ok(())
    }
}

/// Gives the number of rows.
pub async fn copy(
    mut answer: Answer,
    options: &CopyOptions,
    socket: &mut Socket,
) -> PgWireResult<u64> {
    let (is_binary, columns) =
        (options.format == CopyFormat::Binary, answer.description.columns.len());
    let head =
        CopyOutResponse::new(is_binary.into(), columns as i16, vec![is_binary.into(); columns]);
    socket.feed(PgWireBackendMessage::CopyOutResponse(head)).await?;
    let messages = answer.pass_on(None, Some(socket)).await?;
    socket.feed(PgWireBackendMessage::CopyDone(CopyDone::new())).await?;
    // One is the header, or the mark at the end.
    Ok(messages.saturating_sub((is_binary || options.has_header).into()))
}
