//! A worker's answer to a client of PostgreSQL's. The server only passes its messages on.

use std::io;

use serde::{Deserialize, Serialize};
use sledger_api::requests::Wanted;
use sledger_api::{Error, Result};
use sledger_client::frames::{Frame, Replies};
use sledger_postgres::Type;
use sledger_postgres::values::rows::{Column, Encoder};
use sledger_query::{Prepared, Query};
use sledger_service::sql::query_error;
use sledger_tables::CopyFormat;

const MOST_COLUMNS: usize = 1664;

/// The first piece of every answer.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub columns: Vec<Column>,
    pub parameter_oids: Vec<u32>,
}

pub(super) fn send(
    query: Query<'_>,
    prepared: &Prepared,
    wanted: &Wanted,
    replies: &Replies,
) -> Result<()> {
    let run = |sink: &mut dyn FnMut(_) -> io::Result<()>| {
        query.run_sql(&prepared.sql, sink).map_err(query_error)
    };
    // What cannot be described is a short listing, such as a query's plan.
    let mut listing = Vec::new();
    let named = match &prepared.columns {
        Some(columns) => columns.clone(),
        None => {
            run(&mut |batch| {
                listing.push(batch);
                Ok(())
            })?;
            let fields = listing.iter().take(1).flat_map(|it| it.schema_ref().fields());
            fields.map(|field| (field.name().clone(), Type::TEXT)).collect()
        }
    };
    let description = describe(named, &prepared.parameter_types, wanted)?;
    replies.send_value(Frame::Bytes, &description)?;

    let copy = match wanted {
        Wanted::Description => return Ok(()),
        Wanted::Rows { .. } => None,
        Wanted::Copy(options) => Some(options),
    };
    let send = |messages: &[u8]| replies.send(Frame::Bytes, messages);
    let failure = |why: Box<_>| Error::QueryFailed { message: format!("{why}") };
    let mut encoder = Encoder::new(&description.columns, copy, &send).map_err(failure)?;
    match prepared.columns {
        Some(_) => run(&mut |batch| encoder.add(&batch).map_err(io::Error::other))?,
        None => listing.iter().try_for_each(|batch| encoder.add(batch)).map_err(failure)?,
    }
    encoder.finish().map_err(failure)
}

fn describe(
    named: Vec<(String, Type)>,
    parameters: &[Type],
    wanted: &Wanted,
) -> Result<Description> {
    if named.len() > MOST_COLUMNS {
        return Err(Error::QueryFailed {
            message: format!("an answer has room for {MOST_COLUMNS} columns"),
        });
    }
    let is_binary = |at: usize| match wanted {
        Wanted::Description => false,
        Wanted::Rows { is_binary } => is_binary.get(at).or(is_binary.first()) == Some(&true),
        Wanted::Copy(options) => options.format == CopyFormat::Binary,
    };
    let columns = named.into_iter().zip(0..).map(|((name, of), at)| Column {
        name,
        type_oid: of.oid(),
        is_binary: is_binary(at),
    });
    let parameter_oids =
        parameters.iter().map(|it| if *it == Type::UNKNOWN { Type::TEXT.oid() } else { it.oid() });
    Ok(Description { columns: columns.collect(), parameter_oids: parameter_oids.collect() })
}
