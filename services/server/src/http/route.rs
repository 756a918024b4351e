//! A route: how its parameters become a request, and what OpenAPI says of it.

use serde::de::DeserializeOwned;
use sledger_api::{Clock, Result, Role, Rows};
use sledger_client::frames::Replies;
use sledger_service::{Call, UseCase, ask};
use sledger_tables::Format;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{IntoParams, ToSchema};

use super::formats::TEXT;
use super::parameters::{self, Pairs};

/// An HTTP request, once the parameters that all routes take have been read.
pub struct Incoming {
    pub parameters: Pairs,
    /// Empty unless the route is posted to.
    pub body: String,
    pub format: Format,
    pub clock: Clock,
}

/// Asks the service. What does not go to the call's listener is written to the `Replies`.
pub type Asking = Box<dyn FnOnce(&Call<'_>, &Replies) -> Result<()> + Send>;
type Translation = Box<dyn Fn(Incoming) -> Result<Asking> + Send + Sync>;

pub type Schemas = Vec<(String, RefOr<Schema>)>;

pub enum Content {
    /// The first of the schemas is that of a row, and the others are those that it refers to.
    Table(Schemas),
    /// A table whose columns depend on what is posted.
    QueryResult,
    Text,
    /// HTML that has its styles within it.
    Page,
}

impl Content {
    /// `None` for a table, whose format the caller chooses.
    pub fn media_type(&self) -> Option<&'static str> {
        match self {
            Self::Table(_) | Self::QueryResult => None,
            Self::Text => Some(TEXT),
            Self::Page => Some("text/html; charset=utf-8"),
        }
    }
}

pub struct Route {
    pub path: String,
    pub summary: &'static str,
    pub request_name: &'static str,
    pub role: Role,
    pub parameters: Vec<Parameter>,
    pub content: Content,
    pub translate: Translation,
}

/// What a route answers with rows of the type `Row`.
pub fn rows_of<Row: ToSchema>() -> Schemas {
    let mut schemas = vec![(Row::name().into_owned(), Row::schema())];
    Row::schemas(&mut schemas);
    schemas
}

impl Route {
    pub fn table<P, R>(
        path: &str,
        summary: &'static str,
        rows: Schemas,
        request: impl Fn(P, &Clock) -> Result<R> + Send + Sync + 'static,
    ) -> Self
    where
        P: DeserializeOwned + IntoParams,
        R: UseCase<Answer = Rows> + Send + 'static,
    {
        let request = move |parameters, incoming: &Incoming| request(parameters, &incoming.clock);
        Self::new(path, summary, Content::Table(rows), request, |Rows, _| Ok(()))
    }

    /// `send` gets the answer, after the listener has had any rows or bytes.
    pub fn new<P, R>(
        path: &str,
        summary: &'static str,
        content: Content,
        request: impl Fn(P, &Incoming) -> Result<R> + Send + Sync + 'static,
        send: fn(R::Answer, &Replies) -> Result<()>,
    ) -> Self
    where
        P: DeserializeOwned + IntoParams,
        R: UseCase + Send + 'static,
    {
        let translate = move |incoming: Incoming| -> Result<Asking> {
            let request = request(parameters::read(&incoming.parameters)?, &incoming)?;
            Ok(Box::new(move |call, replies| send(ask(&request, call)?, replies)))
        };
        let mut parameters = P::into_params(|| Some(ParameterIn::Query));
        for parameter in
            parameters.iter_mut().filter(|it| path.contains(&format!("{{{}}}", it.name)))
        {
            parameter.parameter_in = ParameterIn::Path;
        }
        Self {
            path: path.into(),
            summary,
            request_name: R::NAME,
            role: R::ROLE,
            parameters,
            content,
            translate: Box::new(translate),
        }
    }

    pub fn is_posted(&self) -> bool {
        matches!(self.content, Content::QueryResult)
    }
}
