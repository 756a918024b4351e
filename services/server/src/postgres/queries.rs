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
use sledger_api::requests::{RunSql, SqlEncoding};
use sledger_api::{Error, Identity, Request, Zone};
use sledger_client::frames::{Frame, from_json};
use sledger_tables::Parameter;

use super::errors::of_query;
use super::{parameters, session};
use crate::calls::{RemoteCaller, as_frames};
use crate::server::Server;
use crate::sql::postgres_rows as rows;
use crate::threads::{Answers, on_a_thread};

pub struct Queries {
    pub server: Arc<Server>,
    pub identity: Identity,
}

/// The next piece that is not empty, or `None` once the answer is whole.
async fn next(answers: &mut Answers) -> PgWireResult<Option<Vec<u8>>> {
    loop {
        match answers.recv().await {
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

async fn value<T: DeserializeOwned>(answers: &mut Answers) -> PgWireResult<T> {
    from_json(&next(answers).await?.unwrap_or_default()).map_err(|error| of_query(&error))
}

impl Queries {
    fn ask(
        &self,
        sql: &str,
        parameters: Vec<Parameter>,
        encoding: SqlEncoding,
    ) -> PgWireResult<Answers> {
        let (request, server) =
            (RunSql { sql: sql.to_owned(), parameters, encoding }, self.server.clone());
        let counted = server.calls.count_call(&self.identity).map_err(|error| of_query(&error))?;
        let caller = RemoteCaller::new(self.identity.clone(), Zone::Named("UTC".into()), &server);
        let caller = caller.map_err(|error| of_query(&error))?;
        Ok(on_a_thread(move |replies| {
            let _counted = counted;
            caller.answer(RunSql::NAME, &server, replies, as_frames, |call, _| {
                sledger_service::ask(&request, call)
            });
        }))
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
        let mut answers = self.ask(sql, parameters, SqlEncoding::PostgresRows { is_binary })?;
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
        let mut answers = self.ask(&target.statement, Vec::new(), SqlEncoding::PostgresColumns)?;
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
