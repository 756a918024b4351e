//! Answering one client's messages, in the simple protocol and in the extended one.

use futures::SinkExt;
use pgwire::error::{ErrorInfo, PgWireError, PgWireResult};
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete, PortalSuspended,
    TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::{
    CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus,
};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{Message, PgWireFrontendMessage as Order};
use sledger_api::requests::Wanted;
use sledger_postgres::statement::{self, Statement};
use sledger_tables::Parameter;

use super::answer::Asker;
use super::errors::{failure, unsupported};
use super::kept::Kept;
use super::portal::{self, Portal};
use super::socket::Socket;
use super::zone;

const UNNAMED: &str = "";

struct Prepared {
    statement: Option<Statement>,
    /// 0 for a parameter whose type the client has left open.
    type_oids: Vec<u32>,
}

pub struct Session {
    asker: Asker,
    prepared: Kept<Prepared>,
    portals: Kept<Portal>,
    is_in_transaction: bool,
    first_zone: String,
    /// A rollback goes back to it.
    committed_zone: String,
    /// After an error in the extended protocol, all is ignored up to the next Sync.
    is_skipping: bool,
}

impl Session {
    pub fn new(asker: Asker) -> Self {
        let (prepared, portals) = (Kept::new("prepared statement"), Kept::new("cursor"));
        let (first_zone, committed_zone) = (asker.zone.clone(), asker.zone.clone());
        Self {
            asker,
            first_zone,
            committed_zone,
            prepared,
            portals,
            is_in_transaction: false,
            is_skipping: false,
        }
    }

    pub async fn answer(&mut self, order: Order, socket: &mut Socket) -> PgWireResult<()> {
        let reply = match order {
            Order::Sync(_) => return self.become_ready(socket).await,
            _ if self.is_skipping => return Ok(()),
            Order::Flush(_) => return Ok(socket.flush().await?),
            Order::Query(query) => return self.answer_simply(&query.query, socket).await,
            Order::Parse(parse) => self.parse(parse)?,
            Order::Bind(bind) => self.bind(bind)?,
            Order::Describe(it) if it.target_type == TARGET_TYPE_BYTE_STATEMENT => {
                self.describe_statement(&it.name.unwrap_or_default(), socket).await?
            }
            Order::Describe(it) => self.describe_portal(&it.name.unwrap_or_default()).await?,
            Order::Execute(it) => {
                let most = u64::try_from(it.max_rows).ok().filter(|&it| it > 0);
                self.execute(&it.name.unwrap_or_default(), most, socket).await?
            }
            Order::Close(it) => {
                let name = it.name.unwrap_or_default();
                if it.target_type == TARGET_TYPE_BYTE_STATEMENT {
                    self.prepared.remove(&name)
                } else {
                    self.portals.remove(&name)
                }
                Reply::CloseComplete(CloseComplete::new())
            }
            _ => return Err(failure("FATAL", "08P01", "that message has no place here")),
        };
        Ok(socket.feed(reply).await?)
    }

    /// Gives whether the session goes on.
    pub async fn fail(
        &mut self,
        error: PgWireError,
        is_extended: bool,
        socket: &mut Socket,
    ) -> PgWireResult<bool> {
        let goes_on = !error.is_fatal();
        socket.send(Reply::ErrorResponse(ErrorInfo::from(error).into())).await?;
        self.is_skipping = is_extended;
        if goes_on && !is_extended {
            self.become_ready(socket).await?;
        }
        Ok(goes_on)
    }

    async fn become_ready(&mut self, socket: &mut Socket) -> PgWireResult<()> {
        self.is_skipping = false;
        if !self.is_in_transaction {
            self.portals.retain(|it| it.is_held);
        }
        let status = if self.is_in_transaction {
            TransactionStatus::Transaction
        } else {
            TransactionStatus::Idle
        };
        Ok(socket.send(Reply::ReadyForQuery(ReadyForQuery::new(status))).await?)
    }

    async fn answer_simply(&mut self, sql: &str, socket: &mut Socket) -> PgWireResult<()> {
        let statements = statement::read(sql).map_err(unsupported)?;
        if statements.is_empty() {
            socket.feed(Reply::EmptyQueryResponse(EmptyQueryResponse::new())).await?;
        }
        for statement in statements {
            self.portals.put(
                UNNAMED.into(),
                Portal { statement: Some(statement), ..Portal::default() },
                0,
            )?;
            if let columns @ Reply::RowDescription(_) = self.describe_portal(UNNAMED).await? {
                socket.feed(columns).await?;
            }
            let reply = self.execute(UNNAMED, None, socket).await?;
            socket.feed(reply).await?;
        }
        self.become_ready(socket).await
    }

    fn parse(&mut self, parse: Parse) -> PgWireResult<Reply> {
        let (bytes, mut statements) =
            (parse.message_length(), statement::read(&parse.query).map_err(unsupported)?);
        if statements.len() > 1 {
            return Err(failure(
                "ERROR",
                "42601",
                "a prepared statement can be only one statement",
            ));
        }
        let prepared = Prepared { statement: statements.pop(), type_oids: parse.type_oids };
        self.prepared.put(parse.name.unwrap_or_default(), prepared, bytes)?;
        Ok(Reply::ParseComplete(ParseComplete::new()))
    }

    fn bind(&mut self, bind: Bind) -> PgWireResult<Reply> {
        let (prepared, bytes) =
            &*self.prepared.get(bind.statement_name.as_deref().unwrap_or_default())?;
        let codes = &bind.parameter_format_codes;
        if codes.len() > 1 && codes.len() != bind.parameters.len() {
            return Err(failure(
                "ERROR",
                "08P01",
                "the parameters and their formats differ in number",
            ));
        }
        let parameters = bind.parameters.iter().enumerate().map(|(at, value)| Parameter {
            type_oid: prepared.type_oids.get(at).copied().unwrap_or(0),
            is_binary: codes.get(at).or(codes.first()) == Some(&1),
            value: value.as_deref().map(Vec::from),
        });
        let portal = Portal {
            statement: prepared.statement.clone(),
            parameters: parameters.collect(),
            is_binary: bind.result_column_format_codes.iter().map(|&code| code == 1).collect(),
            ..Portal::default()
        };
        let bytes = bytes + bind.message_length();
        self.portals.put(bind.portal_name.unwrap_or_default(), portal, bytes)?;
        Ok(Reply::BindComplete(BindComplete::new()))
    }

    async fn describe_statement(&mut self, name: &str, socket: &mut Socket) -> PgWireResult<Reply> {
        let Prepared { statement, type_oids } = &self.prepared.get(name)?.0;
        let (mut oids, mut columns) = (type_oids.clone(), Reply::NoData(NoData::new()));
        match statement {
            Some(
                Statement::Query(sql)
                | Statement::Copy(sql, _)
                | Statement::Declare { query: sql, .. },
            ) => {
                let nulls: Vec<_> = oids
                    .iter()
                    .map(|&type_oid| Parameter { type_oid, is_binary: false, value: None })
                    .collect();
                let answer = self.asker.ask(sql, &nulls, Wanted::Description).await?;
                let inferred = &answer.description.parameter_oids;
                oids.resize(oids.len().max(inferred.len()), 0);
                oids.iter_mut()
                    .zip(inferred)
                    .filter(|(declared, _)| **declared == 0)
                    .for_each(|(open, oid)| *open = *oid);
                if let Some(Statement::Query(_)) = statement {
                    columns = answer.columns();
                }
            }
            Some(Statement::Fetch { cursor, only_moves: false, .. }) => {
                columns = self.portals.get(cursor)?.0.describe(&self.asker).await?
            }
            _ => {}
        }
        socket.feed(Reply::ParameterDescription(ParameterDescription::new(oids))).await?;
        Ok(columns)
    }

    /// A query starts here, which saves describing it twice. A cursor waits for its first FETCH.
    async fn describe_portal(&mut self, name: &str) -> PgWireResult<Reply> {
        let portal = &mut self.portals.get(name)?.0;
        match portal.statement.clone() {
            Some(Statement::Query(_)) if name == UNNAMED || portal.is_binary.contains(&true) => {
                portal.start(&self.asker).await
            }
            Some(Statement::Query(_)) => portal.describe(&self.asker).await,
            Some(Statement::Fetch { cursor, only_moves: false, .. }) => {
                let is_binary = portal.is_binary.clone();
                let cursor = &mut self.portals.get(&cursor)?.0;
                cursor.choose_format(&is_binary)?;
                cursor.start(&self.asker).await
            }
            _ => Ok(Reply::NoData(NoData::new())),
        }
    }

    /// Gives the message that ends its answer.
    async fn execute(
        &mut self,
        name: &str,
        most: Option<u64>,
        socket: &mut Socket,
    ) -> PgWireResult<Reply> {
        let (portal, bytes) = self.portals.get(name)?;
        let Some(statement) = portal.statement.clone() else {
            return Ok(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
        };
        let tag = match statement {
            Statement::Query(_) => match portal.fetch(&self.asker, most, Some(socket)).await? {
                count if Some(count) == most => {
                    return Ok(Reply::PortalSuspended(PortalSuspended::new()));
                }
                count => format!("SELECT {count}"),
            },
            Statement::Copy(sql, options) => {
                let answer =
                    self.asker.ask(&sql, &portal.parameters, Wanted::Copy(options.clone())).await?;
                format!("COPY {}", portal::copy(answer, &options, socket).await?)
            }
            Statement::Declare { cursor, query, is_binary, is_held } => {
                let (parameters, bytes) = (portal.parameters.clone(), *bytes + query.len());
                let statement = Some(Statement::Query(query));
                self.portals.put(
                    cursor,
                    Portal {
                        statement,
                        parameters,
                        is_binary: vec![is_binary],
                        is_held,
                        ..Portal::default()
                    },
                    bytes,
                )?;
                "DECLARE CURSOR".into()
            }
            Statement::Fetch { cursor, count, only_moves } => {
                let is_binary = portal.is_binary.clone();
                let cursor = &mut self.portals.get(&cursor)?.0;
                cursor.choose_format(&is_binary)?;
                let count =
                    cursor.fetch(&self.asker, count, (!only_moves).then_some(socket)).await?;
                format!("{} {count}", if only_moves { "MOVE" } else { "FETCH" })
            }
            other => {
                let before = self.asker.zone.clone();
                let tag = self.tend(other)?;
                if !self.is_in_transaction {
                    self.committed_zone.clone_from(&self.asker.zone);
                }
                if self.asker.zone != before {
                    let status = ParameterStatus::new("TimeZone".into(), self.asker.zone.clone());
                    socket.feed(Reply::ParameterStatus(status)).await?;
                }
                tag.into()
            }
        };
        Ok(Reply::CommandComplete(CommandComplete::new(tag)))
    }

    /// Gives the tag of a statement that has no rows.
    fn tend(&mut self, statement: Statement) -> PgWireResult<&'static str> {
        Ok(match statement {
            Statement::SetZone(name, tag) => {
                self.asker.zone =
                    zone::named(name.as_ref().unwrap_or(&self.first_zone)).map_err(unsupported)?;
                tag
            }
            Statement::Begin => {
                self.is_in_transaction = true;
                "BEGIN"
            }
            Statement::End(tag) => {
                if tag == "ROLLBACK" {
                    self.asker.zone.clone_from(&self.committed_zone);
                }
                self.is_in_transaction = false;
                self.portals.retain(|it| it.is_held);
                tag
            }
            Statement::Close(name) => {
                match name {
                    Some(name) => self.portals.remove(&name),
                    None => self.portals.retain(|_| false),
                }
                "CLOSE CURSOR"
            }
            Statement::Deallocate(name) => {
                match name {
                    Some(name) => self.prepared.remove(&name),
                    None => self.prepared.retain(|_| false),
                }
                "DEALLOCATE"
            }
            Statement::DiscardAll => {
                self.asker.zone.clone_from(&self.first_zone);
                self.portals.retain(|_| false);
                self.prepared.retain(|_| false);
                "DISCARD ALL"
            }
            Statement::Harmless(tag) => tag,
            Statement::Query(_)
            | Statement::Copy(..)
            | Statement::Declare { .. }
            | Statement::Fetch { .. } => "",
        })
    }
}
