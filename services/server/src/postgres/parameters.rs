//! The values that a client binds, as DuckDB takes them.

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime};
use pgwire::api::Type;
use pgwire::api::portal::{Format, Portal};
use pgwire::error::PgWireResult;
use rust_decimal::Decimal;
use sledger_tables::Parameter;

use super::errors::failure;

pub fn of(portal: &Portal<String>) -> PgWireResult<Vec<Parameter>> {
    match &portal.parameter_format {
        Format::Individual(codes) if codes.len() != portal.parameter_len() => {
            Err(failure("ERROR", "08P01", "the parameters and their formats differ in number"))
        }
        _ => (0..portal.parameter_len()).map(|index| one(portal, index)).collect(),
    }
}

fn one(portal: &Portal<String>, index: usize) -> PgWireResult<Parameter> {
    let kind =
        &portal.statement.parameter_types.get(index).cloned().flatten().unwrap_or(Type::TEXT);
    let text = |value: &dyn ToString| Parameter::Text(value.to_string());
    let float = |number: f64| Parameter::Float(number.to_bits());
    let value = match *kind {
        _ if portal.parameters[index].is_none() => None,
        Type::BOOL => portal.parameter(index, kind)?.map(Parameter::Flag),
        Type::INT2 => {
            portal.parameter::<i16>(index, kind)?.map(|number| Parameter::Integer(number.into()))
        }
        Type::INT4 => {
            portal.parameter::<i32>(index, kind)?.map(|number| Parameter::Integer(number.into()))
        }
        Type::INT8 => portal.parameter(index, kind)?.map(Parameter::Integer),
        Type::FLOAT4 => portal.parameter::<f32>(index, kind)?.map(|number| float(number.into())),
        Type::FLOAT8 => portal.parameter(index, kind)?.map(float),
        Type::NUMERIC => portal
            .parameter::<Decimal>(index, kind)?
            .map(|it| Parameter::Decimal(it.mantissa(), it.scale() as u8)),
        Type::DATE => portal.parameter::<NaiveDate>(index, kind)?.map(|date| text(&date)),
        Type::TIMESTAMP => portal.parameter::<NaiveDateTime>(index, kind)?.map(|at| text(&at)),
        Type::TIMESTAMPTZ => {
            portal.parameter::<DateTime<FixedOffset>>(index, kind)?.map(|at| text(&at.naive_utc()))
        }
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::UNKNOWN => {
            portal.parameter(index, kind)?.map(Parameter::Text)
        }
        _ => {
            return Err(failure(
                "ERROR",
                "0A000",
                format!("${} is of the type {kind}. Send it as text, and cast it", index + 1),
            ));
        }
    };
    Ok(value.unwrap_or(Parameter::Null))
}
