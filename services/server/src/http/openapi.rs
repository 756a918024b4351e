//! The API's description, made from its routes and their types.

use axum::http::header;
use axum::response::IntoResponse;
use itertools::Itertools;
use sledger_api::Problem;
use sledger_tables::Format;
use strum::VariantArray;
use utoipa::openapi::header::HeaderBuilder;
use utoipa::openapi::path::{Operation, OperationBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::security::{
    Http, HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme,
};
use utoipa::openapi::{
    self, ArrayBuilder, ComponentsBuilder, HttpMethod, InfoBuilder, KnownFormat, Object,
    ObjectBuilder, OpenApi, OpenApiBuilder, PathItem, PathsBuilder, Ref, RefOr, Required, Response,
    ResponseBuilder, Schema, SchemaFormat, Type,
};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::formats::{TEXT, media_type};
use super::parameters::Common;
use super::response::{WARNING_KINDS, WARNING_LEVELS, WARNINGS};
use super::route::{Content, Route, rows_of};
use super::routes::ROUTES;

const PROBLEMS: [(&str, &str); 8] = [
    ("400", "A parameter is wrong."),
    ("401", "The caller is not known."),
    ("403", "The caller's role is not enough."),
    ("404", "The ledger has no such job or cluster."),
    ("409", "It cannot be answered from the ledger as it is."),
    ("422", "The query has failed, or the answer would be past a limit."),
    ("429", "The caller has too many requests going."),
    ("500", "The server has failed."),
];

pub fn document() -> String {
    format!(
        "{:#}
",
        serde_json::json!(describe())
    )
}

pub async fn serve() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, media_type(Format::Json))], document())
}

fn describe() -> OpenApi {
    let about = "Slurm accounting. A caller with the role `user` sees their own jobs, and the accounts that they coordinate.";
    let paths = ROUTES.iter().fold(PathsBuilder::new(), |paths, route| {
        let method = if route.is_posted() { HttpMethod::Post } else { HttpMethod::Get };
        paths.path(&route.path, PathItem::new(method, operation(route)))
    });
    let rows = ROUTES.iter().flat_map(|route| match &route.content {
        Content::Table(schemas) => schemas.clone(),
        Content::QueryResult | Content::Text | Content::Page => Vec::new(),
    });
    let http = |scheme, description: &str| -> Http {
        HttpBuilder::new().scheme(scheme).description(Some(description)).build()
    };
    let components = ComponentsBuilder::new()
        .schemas_from_iter(rows.chain(rows_of::<Problem>()))
        .security_scheme(
            "bearer",
            SecurityScheme::Http(http(
                HttpAuthScheme::Bearer,
                "A token, or what `munge -s sledger` prints.",
            )),
        )
        .security_scheme(
            "basic",
            SecurityScheme::Http(http(
                HttpAuthScheme::Basic,
                "Any name, with a token as the password.",
            )),
        );
    OpenApiBuilder::new()
        .info(
            InfoBuilder::new()
                .title("sledger")
                .version(env!("CARGO_PKG_VERSION"))
                .description(Some(about)),
        )
        .paths(paths)
        .components(Some(components.build()))
        .security(Some(["bearer", "basic"].map(|name| SecurityRequirement::new(name, [""; 0]))))
        .build()
}

fn operation(route: &Route) -> Operation {
    let id =
        route.path.split(['/', '{', '}', '-']).skip(2).filter(|word| !word.is_empty()).join("_");
    let common = Common::into_params(|| Some(ParameterIn::Query)).into_iter();
    let common = common
        .filter(|parameter| parameter.name != "format" || route.content.media_type().is_none());
    let bytes = ObjectBuilder::new()
        .schema_type(Type::String)
        .format(Some(SchemaFormat::KnownFormat(KnownFormat::Binary)));
    let query = RequestBodyBuilder::new()
        .required(Some(Required::True))
        .content(TEXT, holding(String::schema()))
        // Some generators of clients cannot send plain text.
        .content("application/octet-stream", holding(bytes))
        .build();
    let operation = OperationBuilder::new()
        .operation_id(Some(id))
        .summary(Some(route.summary))
        .description(Some(format!("It needs the role `{}`.", route.role)))
        .parameters(Some(route.parameters.iter().cloned().chain(common)))
        .request_body(route.is_posted().then_some(query))
        .response("200", answer(&route.content));
    let operation = PROBLEMS.into_iter().fold(operation, |operation, (status, description)| {
        let problem = holding(Ref::from_schema_name(Problem::name()));
        operation.response(
            status,
            ResponseBuilder::new().description(description).content(Problem::MEDIA_TYPE, problem),
        )
    });
    operation.build()
}

fn answer(content: &Content) -> Response {
    let header = |description: &str| {
        HeaderBuilder::new().schema(Some(String::schema())).description(Some(description)).build()
    };
    let response = ResponseBuilder::new()
        .description("The answer. If it fails part of the way, the connection is broken.")
        .header(
            WARNINGS,
            header("What the figures leave out or rest on, as percent-encoded lines."),
        )
        .header(WARNING_KINDS, header("The kinds of those warnings, with commas between them."))
        .header(
            WARNING_LEVELS,
            header("For each of those lines, note or warning, with commas between them."),
        );
    let row: RefOr<Schema> = match content {
        Content::Table(schemas) => Ref::from_schema_name(&schemas[0].0).into(),
        Content::QueryResult => Object::new().into(),
        Content::Text | Content::Page => {
            return response
                .content(content.media_type().unwrap_or(TEXT), holding(String::schema()))
                .build();
        }
    };
    // Generators of clients take the first that they know.
    let response =
        response.content(media_type(Format::Json), holding(ArrayBuilder::new().items(row)));
    let others = Format::VARIANTS.iter().filter(|&&format| format != Format::Json);
    others
        .fold(response, |response, &format| {
            response.content(media_type(format), openapi::Content::default())
        })
        .build()
}

fn holding(schema: impl Into<RefOr<Schema>>) -> openapi::Content {
    openapi::Content::new(Some(schema))
}
