//! The statements with which a client tends its session. Every query stands alone, so there is no
//! session to tend: these are answered here, and refused if that would be a lie.

use pgwire::api::results::{Response, Tag};
use pgwire::error::PgWireResult;

use super::errors::failure;

/// Settings on which no answer depends.
const HARMLESS: [&str; 7] = [
    "application_name",
    "characteristics",
    "client_min_messages",
    "extra_float_digits",
    "search_path",
    "statement_timeout",
    "transaction",
];

/// The answer to `sql`, unless that is for DuckDB to give.
pub fn answer(sql: &str) -> Option<PgWireResult<Response>> {
    let lines = sql.lines().filter(|line| !line.trim_start().starts_with("--"));
    let text = lines.collect::<Vec<_>>().join(" ").to_lowercase();
    let text = text.trim_matches(|c: char| c == ';' || c.is_whitespace());
    if text.contains(';') {
        return None;
    }
    let words = text.split(|c: char| c.is_whitespace() || "='\",".contains(c));
    let words: Vec<&str> =
        words.filter(|word| !["", "session", "local", "to"].contains(word)).collect();
    let done = |tag: &str| Response::Execution(Tag::new(&tag.to_uppercase()));
    Some(Ok(match words[..] {
        [] if text.is_empty() => Response::EmptyQuery,
        ["begin", ..] | ["start", "transaction", ..] => {
            if words.contains(&"serializable") || words.contains(&"repeatable") {
                return Some(Err(failure(
                    "ERROR",
                    "0A000",
                    "each query sees the ledger as it then is, so a transaction cannot be isolated",
                )));
            }
            Response::TransactionStart(Tag::new("BEGIN"))
        }
        ["commit" | "end", ..] => Response::TransactionEnd(Tag::new("COMMIT")),
        ["rollback" | "abort"] | ["rollback", "work" | "transaction"] => {
            Response::TransactionEnd(Tag::new("ROLLBACK"))
        }
        [
            verb @ ("rollback" | "savepoint" | "release" | "deallocate" | "discard" | "reset"),
            ..,
        ] => done(verb),
        ["set", name, ..] if HARMLESS.contains(&name) => done("set"),
        ["set", "timezone", "utc"]
        | ["set", "time", "zone", "utc"]
        | ["set", "datestyle", "iso", ..] => done("set"),
        ["set", "client_encoding" | "names", "utf8" | "utf-8"] => done("set"),
        ["set", ..] => {
            return Some(Err(failure(
                "ERROR",
                "0A000",
                "each query stands alone, in UTC and UTF-8, so nothing can be set for the next",
            )));
        }
        _ => return None,
    }))
}
