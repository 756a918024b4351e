//! Constants, and parameters, each of which becomes a constant of its type.

use postgres_types::Type;

use super::Walk;
use super::tree::{self, Node, call, cast, cast_as, typed, word};
use crate::values::reading::{self, Datum};
use crate::{Result, Unsupported, types};

/// The protocol numbers them in 16 bits.
const MOST_PARAMETERS: usize = 65_535;

pub(super) fn constant(node: Node, expected: &Type) -> Result<Node> {
    let (kind, text) = (word(&node["literal"], "kind"), word(&node["literal"], "text"));
    let is_array = types::element_of(expected).is_some() && text.trim_start().starts_with('{');
    let of = match kind {
        "STRING" if is_array || *expected == Type::NUMERIC => {
            return of_type(reading::from_text(text, expected)?, expected);
        }
        "STRING" => return Ok(tree::text(&as_duckdb_reads(text, expected)?)),
        "INTEGER" => Type::INT8,
        "NUMERIC" => Type::NUMERIC,
        "BOOLEAN" => Type::BOOL,
        _ => Type::UNKNOWN,
    };
    Ok(typed(node, &of))
}

/// Text that stands for a value of some type. It is refused if DuckDB would read another value.
fn as_duckdb_reads(text: &str, of: &Type) -> Result<String> {
    let word = text.trim().to_lowercase();
    let zone = word.rsplit(|it: char| it == ' ' || it.is_ascii_digit()).next().unwrap_or_default();
    let year_digits = word.chars().take_while(char::is_ascii_digit).count();
    let is_abbreviation =
        zone.chars().all(char::is_alphabetic) && !["", "z", "utc", "gmt"].contains(&zone);
    match *of {
        Type::BOOL if word == "on" || word == "off" => Ok((word == "on").to_string()),
        // JDBC sends a date with its offset.
        Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ
            if let Some((day, offset)) = text
                .split_once(' ')
                .filter(|(day, rest)| day.len() == 10 && rest.starts_with(['+', '-'])) =>
        {
            Ok(if *of == Type::TIMESTAMPTZ {
                format!("{day} 00:00:00{offset}")
            } else {
                day.into()
            })
        }
        // As in '1 month - 1 day'.
        Type::INTERVAL => Ok(text.replace(" - ", " -").replace(" + ", " ")),
        _ if types::is_integer(of) && word.parse::<i128>().is_err() => {
            Unsupported::because(format!("'{text}' is not a whole number"))
        }
        _ if types::is_moment(of) && year_digits > 0 && (year_digits < 4 || is_abbreviation) => {
            Unsupported::because(format!(
                "the time '{text}'. Write it as 2025-03-01 14:30, with an offset or a place for its zone"
            ))
        }
        _ => Ok(text.into()),
    }
}

fn of_type(datum: Datum, of: &Type) -> Result<Node> {
    let node = match datum {
        Datum::Null if *of == Type::UNKNOWN => tree::null(),
        Datum::Null => cast(tree::null(), of),
        Datum::Text(text) if *of == Type::UNKNOWN => tree::text(&text),
        Datum::Text(text) if *of == Type::NUMERIC => {
            cast_as(tree::text(&text), tree::decimal(scale_of(&text)?))
        }
        Datum::Text(text) => cast(tree::text(&as_duckdb_reads(&text, of)?), of),
        Datum::Array(items) => {
            let element = types::element_of(of).unwrap_or(&Type::TEXT);
            let items: Vec<Node> =
                items.into_iter().map(|it| of_type(it, element)).collect::<Result<_>>()?;
            if items.is_empty() {
                cast(call("list_value", []), of)
            } else {
                call("list_value", items)
            }
        }
    };
    Ok(typed(node, of))
}

/// How many decimals it takes to write a number such as 1.25e-3.
fn scale_of(number: &str) -> Result<usize> {
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.trim().len());
    let scale = exponent
        .trim()
        .parse()
        .ok()
        .map(|it: i32| (decimals as i64 - i64::from(it)).max(0) as usize);
    scale
        .filter(|&it| it <= 37)
        .ok_or_else(|| Unsupported(format!("{number} is not a number of up to 38 digits")))
}

impl Walk<'_> {
    pub(super) fn parameter(&mut self, node: &Node, expected: &Type) -> Result<Node> {
        let number =
            word(node, "identifier").parse().ok().filter(|it| (1..=MOST_PARAMETERS).contains(it));
        let index: usize = number
            .ok_or_else(|| Unsupported("parameters are written $1, $2 and so on".into()))?
            - 1;
        let given = self.parameters.get(index);
        self.parameter_types.resize(self.parameter_types.len().max(index + 1), Type::UNKNOWN);
        let of = &mut self.parameter_types[index];
        if *of == Type::UNKNOWN {
            let declared =
                given.map(|it| it.type_oid).filter(|&oid| oid != 0 && oid != Type::UNKNOWN.oid());
            *of = match declared {
                Some(oid) => reading::type_with(oid)?,
                None => Some(expected.clone())
                    .filter(|it| *it != Type::ANYARRAY)
                    .unwrap_or(Type::UNKNOWN),
            };
        }
        let datum = match given.and_then(|it| Some((it.is_binary, it.value.as_deref()?))) {
            None => Ok(Datum::Null),
            Some((true, bytes)) => reading::from_binary(bytes, of),
            Some((false, bytes)) => {
                reading::utf8(bytes).and_then(|text| reading::from_text(text, of))
            }
        };
        of_type(datum.map_err(|why| Unsupported(format!("${}: {}", index + 1, why.0)))?, of)
    }
}
