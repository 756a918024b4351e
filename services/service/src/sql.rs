//! Callers' own SQL.

use std::io::Write;

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use sledger_api::requests::{RunSql, SqlEncoding};
use sledger_api::{Bytes, Error, ServerFeature};
use sledger_query::Query;
use sledger_store::StoreError;

use crate::call::Call;
use crate::failure::classify;
use crate::host::Host;

pub(crate) fn run(request: &RunSql, call: &Call<'_>) -> Result<Bytes> {
    ensure!(!request.sql.trim().is_empty(), Error::EmptyQuery);
    if let Host::Server { server, zone } = call.host {
        server.run_sql((request, &call.identity.login), (zone, call.now_s()), &|piece| {
            call.send_bytes(piece)
        })?;
    } else {
        let ledger = call.read()?;
        ledger.query().confine("UTC")?;
        ledger.query().prepare_budgets_for(&request.sql, call.now_s())?;
        write_table(request, ledger.query(), call.clock.zone(), call.output())?;
    }
    Ok(Bytes)
}

/// Runs a query whose answer is wanted as a formatted table. The caller has confined it.
pub fn write_table(
    request: &RunSql,
    query: Query<'_>,
    zone: &TimeZone,
    out: impl Write + Send,
) -> Result<(), Error> {
    let SqlEncoding::Formatted { format, is_at_terminal } = request.encoding else {
        return Err(Error::NeedsServer { feature: ServerFeature::Postgres });
    };
    let rows = |sink: sledger_store::Sink<'_>| query.run_sql(&request.sql, sink);
    sledger_tables::write(format, zone, is_at_terminal, out, rows).map_err(query_error)
}

/// What DuckDB says of a caller's own query is their business, and no failure of ours.
pub fn query_error(error: StoreError) -> Error {
    match error {
        StoreError::Query(message) => Error::QueryFailed { message },
        StoreError::Arrow(error) => Error::QueryFailed { message: error.to_string() },
        other => classify(other.into()),
    }
}
