//! What a client sends, as text that DuckDB casts to the same value.

use chrono::DateTime;
use fallible_iterator::FallibleIterator;
use postgres_protocol::types as wire;
use postgres_types::Type;

use super::{EPOCH_DAYS, EPOCH_MICROSECONDS, numeric};
use crate::{Result, Unsupported, types};

#[derive(Debug, PartialEq)]
pub enum Datum {
    Null,
    Text(String),
    Array(Vec<Datum>),
}

/// Ours for a type that a client has named.
pub fn type_with(oid: u32) -> Result<Type> {
    match Type::from_oid(oid).unwrap_or(Type::UNKNOWN) {
        Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::CHAR => Ok(Type::TEXT),
        Type::VARCHAR_ARRAY | Type::BPCHAR_ARRAY | Type::NAME_ARRAY => Ok(Type::TEXT_ARRAY),
        of if types::in_duckdb(types::element_of(&of).unwrap_or(&of)).is_some() => Ok(of),
        of => Unsupported::because(format!(
            "a parameter of the type {of} ({oid}). Send it as text, and cast it"
        )),
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).or_else(|_| Unsupported::because("it is not UTF-8"))
}

pub fn from_text(text: &str, of: &Type) -> Result<Datum> {
    if let Some(element) = types::element_of(of) {
        let items = items(text).ok_or_else(|| {
            Unsupported(format!("{text} is not an array of one dimension, such as {{a,b}}"))
        })?;
        let items =
            items.into_iter().map(|it| it.map_or(Ok(Datum::Null), |it| from_text(&it, element)));
        return items.collect::<Result<_>>().map(Datum::Array);
    }
    // DuckDB would round the one, and take the other's digits for its bytes.
    if types::is_integer(of) && text.trim().parse::<i64>().is_err() || *of == Type::BYTEA {
        return Unsupported::because(format!("{text} cannot be read as {of}"));
    }
    Ok(Datum::Text(text.into()))
}

fn items(array: &str) -> Option<Vec<Option<String>>> {
    let inside = array.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
    let (mut characters, mut items) = (inside.chars(), Vec::new());
    let (mut item, mut is_in_quotes, mut has_quotes) = (String::new(), false, false);
    while !inside.is_empty() {
        match characters.next() {
            Some('\\') => item.push(characters.next()?),
            Some('"') => (is_in_quotes, has_quotes) = (!is_in_quotes, true),
            Some(character) if is_in_quotes => item.push(character),
            Some('{' | '}') => return None,
            Some(' ') if has_quotes || item.is_empty() => {}
            end @ (Some(',') | None) => {
                let text = if has_quotes { &item } else { item.trim_end() };
                items.push(
                    (has_quotes || !text.eq_ignore_ascii_case("null")).then(|| text.to_owned()),
                );
                (item, has_quotes) = (String::new(), false);
                if end.is_none() {
                    break;
                }
            }
            Some(character) => item.push(character),
        }
    }
    (!is_in_quotes).then_some(items)
}

pub fn from_binary(bytes: &[u8], of: &Type) -> Result<Datum> {
    let read = || -> Option<Datum> {
        let Some(element) = types::element_of(of) else {
            return one_from_binary(bytes, of).map(Datum::Text);
        };
        let array = wire::array_from_sql(bytes)
            .ok()
            .filter(|it| it.dimensions().count().is_ok_and(|it| it <= 1))?;
        let values: Vec<Option<&[u8]>> = array.values().collect().ok()?;
        let each = values.into_iter().map(|it| {
            it.map_or(Some(Datum::Null), |it| one_from_binary(it, element).map(Datum::Text))
        });
        each.collect::<Option<_>>().map(Datum::Array)
    };
    read().ok_or_else(|| Unsupported(format!("its bytes cannot be read as {of}")))
}

fn one_from_binary(bytes: &[u8], of: &Type) -> Option<String> {
    let time = |microseconds: i64| Some(DateTime::from_timestamp_micros(microseconds)?.naive_utc());
    Some(match *of {
        Type::BOOL => wire::bool_from_sql(bytes).ok()?.to_string(),
        Type::INT2 => wire::int2_from_sql(bytes).ok()?.to_string(),
        Type::INT4 => wire::int4_from_sql(bytes).ok()?.to_string(),
        Type::OID => wire::oid_from_sql(bytes).ok()?.to_string(),
        Type::INT8 => wire::int8_from_sql(bytes).ok()?.to_string(),
        Type::FLOAT4 => format!("{:e}", wire::float4_from_sql(bytes).ok()?),
        Type::FLOAT8 => format!("{:e}", wire::float8_from_sql(bytes).ok()?),
        Type::NUMERIC => numeric::decode(bytes)?,
        Type::DATE => {
            let days = wire::date_from_sql(bytes).ok()?.checked_add(EPOCH_DAYS)?;
            time(i64::from(days).checked_mul(86_400_000_000)?)?.date().to_string()
        }
        Type::TIME => time(wire::time_from_sql(bytes).ok()?)?.time().to_string(),
        Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            time(wire::timestamp_from_sql(bytes).ok()?.checked_add(EPOCH_MICROSECONDS)?)?
                .to_string()
        }
        Type::INTERVAL => {
            let (microseconds, rest) = bytes.split_at_checked(8)?;
            let (days, months) = rest.split_at_checked(4)?;
            let (microseconds, days) =
                (wire::int8_from_sql(microseconds).ok()?, wire::int4_from_sql(days).ok()?);
            format!(
                "{} months {days} days {microseconds} microseconds",
                wire::int4_from_sql(months).ok()?
            )
        }
        Type::BYTEA => bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect(),
        _ => utf8(bytes).ok()?.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_has_its_items_between_commas_unless_they_are_quoted() {
        let some = |text: &str| Some(text.to_owned());

        assert_eq!(
            items(r#"{a b , "c,\"d" ,NULL,"null",""}"#).unwrap(),
            [some("a b"), some("c,\"d"), None, some("null"), some("")]
        );
        assert_eq!(items("{}").unwrap(), []);
        assert_eq!(["{{1},{2}}", "{\"a}", "a"].map(items), [None, None, None]);
        assert!(from_text("{1.5}", &Type::INT8_ARRAY).is_err());
    }
}
