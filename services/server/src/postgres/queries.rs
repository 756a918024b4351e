//! Simple and prepared queries, each of which a worker runs.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{Sink, SinkExt, StreamExt, TryStreamExt, stream};
use pgwire::api::portal::{Format, Portal, PortalExecutionState};
use pgwire::api::query::{self, ExtendedQueryHandler, SimpleQueryHandler};
use pgwire::api::results::{
    DescribePortalResponse, DescribeResponse, DescribeStatementResponse, QueryResponse, Response,
    Tag,
};
use pgwire::api::stmt::{NoopQueryParser, StoredStatement};
use pgwire::api::store::{Entry, PortalStore};
use pgwire::api::{ClientInfo, ClientPortalStore, DEFAULT_NAME, Type};
use pgwire::error::{PgWireError, PgWireResult};
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::extendedquery::Execute;
use serde::de::DeserializeOwned;
use sledger_store::Parameter;

use super::{failure, parameters, rows, session};
use crate::calls::{Answers, log_failure, on_a_thread};
use crate::{Frame, Identity, Query, Replies, Server, Shape};

pub struct Queries {
    pub server: Arc<Server>,
    pub identity: Identity,
}

fn query_error(message: &str) -> PgWireError {
    let codes = [
        ("Parser Error", "42601"),
        ("Catalog Error", "42704"),
        ("Binder Error", "42000"),
        ("the query took", "57014"),
    ];
    let code = codes
        .into_iter()
        .find(|(start, _)| message.starts_with(start))
        .map_or("22000", |(_, code)| code);
    let is_of_catalog = message.contains("pg_catalog");
    let hint = if is_of_catalog {
        "\nThis is DuckDB: in place of \\d, use SHOW TABLES or DESCRIBE jobs."
    } else {
        ""
    };
    failure("ERROR", code, message.replace('\0', " ") + hint)
}

/// The content of the next frame that has any. The last frame says that the answer is whole.
async fn next(answers: &mut Answers) -> PgWireResult<Option<Vec<u8>>> {
    loop {
        match answers.recv().await {
            Some((Frame::Stdout, _)) => {}
            Some((Frame::Progress, _)) => return Ok(None),
            Some((Frame::Failure, message)) => {
                return Err(query_error(&String::from_utf8_lossy(&message)));
            }
            Some((_, content)) => return Ok(Some(content)),
            None => return Err(query_error("the answer was cut off, since no one was reading it")),
        }
    }
}

async fn value<T: DeserializeOwned>(answers: &mut Answers) -> PgWireResult<T> {
    serde_json::from_slice(&next(answers).await?.unwrap_or_default())
        .map_err(|error| query_error(&error.to_string()))
}

impl Queries {
    fn ask(&self, sql: &str, parameters: Vec<Parameter>, shape: Shape) -> Answers {
        let query = Query { sql: sql.to_owned(), parameters, shape };
        let (server, identity) = (self.server.clone(), self.identity.clone());
        on_a_thread(move |caller| {
            let _counted = server.crowd.join(&identity)?;
            let answer = |replies: &Replies| {
                server.query(query, |kind, content| replies.send(kind, content))
            };
            server
                .backlogs
                .through(caller, answer)
                .inspect_err(|error| log_failure(&identity.login, "a query", error))?;
            Ok(caller.send(Frame::Progress, &[])?)
        })
    }

    async fn run(
        &self,
        sql: &str,
        parameters: Vec<Parameter>,
        format: &Format,
    ) -> PgWireResult<Response> {
        if let Some(response) = session::answer(sql) {
            return response;
        }
        let is_binary = match format {
            Format::Individual(codes) => codes.iter().map(|&code| code == 1).collect(),
            unified => vec![unified.is_binary(0)],
        };
        let mut answers = self.ask(sql, parameters, Shape::Rows { is_binary });
        let fields = rows::fields(&value::<Vec<_>>(&mut answers).await?);
        let count = fields.len() as i16;
        let parts = stream::try_unfold(answers, |mut answers| async move {
            PgWireResult::Ok(next(&mut answers).await?.map(|part| (part, answers)))
        });
        let rows =
            parts.map_ok(move |part| stream::iter(rows::split(&part, count)).map(Ok)).try_flatten();
        Ok(Response::Query(QueryResponse::new(Arc::new(fields), rows)))
    }

    /// Runs a portal's query unless that has been done. Gives the answer only if it has no rows.
    async fn start(&self, portal: &Portal<String>) -> PgWireResult<Option<Response>> {
        if matches!(*portal.state.lock().await, PortalExecutionState::Initial) {
            match self
                .run(
                    &portal.statement.statement,
                    parameters::of(portal)?,
                    &portal.result_column_format,
                )
                .await?
            {
                Response::Query(rows) => portal.start(rows).await,
                other => return Ok(Some(other)),
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl SimpleQueryHandler for Queries {
    async fn do_query<C>(&self, _: &mut C, sql: &str) -> PgWireResult<Vec<Response>>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        Ok(vec![self.run(sql, Vec::new(), &Format::UnifiedText).await?])
    }
}

#[async_trait]
impl ExtendedQueryHandler for Queries {
    type Statement = String;
    type QueryParser = NoopQueryParser;

    fn query_parser(&self) -> Arc<NoopQueryParser> {
        Arc::new(NoopQueryParser)
    }

    async fn do_describe_statement<C>(
        &self,
        _: &mut C,
        target: &StoredStatement<String>,
    ) -> PgWireResult<DescribeStatementResponse>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        if session::answer(&target.statement).is_some() {
            return Ok(DescribeStatementResponse::new(Vec::new(), Vec::new()));
        }
        let mut answers = self.ask(&target.statement, Vec::new(), Shape::Columns);
        let fields = rows::fields(&value::<Vec<_>>(&mut answers).await?);
        let declared = |index: usize| {
            target.parameter_types.get(index).cloned().flatten().unwrap_or(Type::TEXT)
        };
        Ok(DescribeStatementResponse::new(
            (0..value(&mut answers).await?).map(declared).collect(),
            fields,
        ))
    }

    /// The columns are known only once the query runs, so it starts here.
    async fn do_describe_portal<C>(
        &self,
        _: &mut C,
        portal: &Portal<String>,
    ) -> PgWireResult<DescribePortalResponse>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        self.start(portal).await?;
        Ok(match &*portal.state.lock().await {
            PortalExecutionState::Suspended(rows) => {
                DescribePortalResponse::new(rows.row_schema.to_vec())
            }
            _ => DescribePortalResponse::no_data(),
        })
    }

    /// The library's own would gather all rows in the server's memory before it sent one.
    async fn on_execute<C>(&self, client: &mut C, message: Execute) -> PgWireResult<()>
    where
        C: ClientInfo + ClientPortalStore + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::PortalStore: PortalStore<Statement = String>,
        C::Error: Debug,
        PgWireError: From<C::Error>,
    {
        let portal =
            match client.portal_store().get_portal(message.name.as_deref().unwrap_or(DEFAULT_NAME))
            {
                Some(Entry::Value(portal)) if self.start(&portal).await?.is_none() => portal,
                _ => return self._on_execute(client, message).await,
            };
        // Taken out, so that a query which fails or is cancelled ends with it.
        let state =
            std::mem::replace(&mut *portal.state.lock().await, PortalExecutionState::Finished);
        let PortalExecutionState::Suspended(mut rows) = state else {
            return Ok(client
                .feed(PgWireBackendMessage::CommandComplete(Tag::new("SELECT").with_rows(0).into()))
                .await?);
        };
        if query::send_partial_query_response(client, &mut rows, message.max_rows.max(0) as usize)
            .await?
        {
            portal.start(rows).await;
        }
        Ok(())
    }

    async fn do_query<C>(
        &self,
        _: &mut C,
        portal: &Portal<String>,
        _: usize,
    ) -> PgWireResult<Response>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        Ok(self.start(portal).await?.unwrap_or(Response::EmptyQuery))
    }
}
