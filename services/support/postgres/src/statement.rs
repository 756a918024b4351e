//! Telling the statements with which a client tends its session from queries.
//!
//! Every query stands alone, so there is little to tend. What would be a lie to accept is refused.

use itertools::Itertools;
use sledger_tables::{CopyFormat, CopyOptions};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::{Result, Unsupported, catalog};

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Query(String),
    Copy(String, CopyOptions),
    Begin,
    /// With its tag.
    End(&'static str),
    /// It needs nothing but this tag.
    Harmless(&'static str),
    Declare {
        cursor: String,
        query: String,
        is_binary: bool,
        is_held: bool,
    },
    /// With no count, it takes all rows that are left.
    Fetch {
        cursor: String,
        count: Option<u64>,
        only_moves: bool,
    },
    /// With no name, all of them.
    Close(Option<String>),
    Deallocate(Option<String>),
    DiscardAll,
    /// With no name, the zone that the session began with. It has its tag.
    SetZone(Option<String>, &'static str),
}

/// About any other abbreviation or offset, the two disagree on summer time or on the sign.
pub fn is_plain_zone(name: &str) -> bool {
    name.contains('/') || ["UTC", "GMT"].contains(&&*name.to_uppercase())
}

/// Settings on which no answer depends.
pub(crate) const HARMLESS: [&str; 11] = [
    "application_name",
    "characteristics",
    "client_min_messages",
    "default_transaction_read_only",
    "extra_float_digits",
    "idle_in_transaction_session_timeout",
    "jit",
    "lock_timeout",
    "search_path",
    "statement_timeout",
    "transaction",
];

/// One statement's tokens, each with the offset at which it begins.
struct Words<'a> {
    sql: &'a str,
    tokens: Vec<(Token, usize)>,
    end: usize,
}

/// `None` if a quotation or a comment does not end.
fn tokenize(sql: &str) -> Option<Vec<Words<'_>>> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, sql).tokenize_with_location().ok()?;
    let (mut characters, mut at) = (sql.char_indices().peekable(), Location::new(1, 1));
    let mut offset_of = |wanted: Location| {
        while let Some((_, character)) = characters.next_if(|_| at < wanted) {
            at = if character == '\n' {
                Location::new(at.line + 1, 1)
            } else {
                Location::new(at.line, at.column + 1)
            };
        }
        characters.peek().map_or(sql.len(), |(offset, _)| *offset)
    };
    let (mut statements, mut own) = (Vec::new(), Vec::new());
    for (token, offset) in tokens.into_iter().map(|it| (it.token, offset_of(it.span.start))) {
        match token {
            Token::Whitespace(_) => {}
            Token::SemiColon => {
                statements.push(Words { sql, tokens: std::mem::take(&mut own), end: offset })
            }
            token => own.push((token, offset)),
        }
    }
    statements.push(Words { sql, tokens: own, end: sql.len() });
    statements.retain(|it| !it.tokens.is_empty());
    Some(statements)
}

/// Statements that create something are one query with all the others, since nothing outlasts a query.
pub fn read(sql: &str) -> Result<Vec<Statement>> {
    match tokenize(sql).filter(|all| all.iter().all(|it| it.words()[0] != "create")) {
        Some(all) => all.iter().map(Words::statement).collect(),
        None => Ok(vec![Statement::Query(sql.into())]),
    }
}

/// The statements of one query, each as what comes before its `SELECT` or the like, and that itself.
pub fn parts(sql: &str) -> Result<Vec<(&str, &str)>> {
    let Some(all) = tokenize(sql) else { return Ok(vec![("", sql)]) };
    let split = |it: &Words<'_>| {
        let words = it.words();
        let after = |wanted: &[&str]| {
            words.iter().position(|it| wanted.contains(&it.as_str())).map_or(0, |at| at + 1)
        };
        let creates_rows = words.iter().take(5).any(|it| it == "table" || it == "view");
        let first = match words[0].as_str() {
            "create" if creates_rows => after(&["as"]),
            "explain" => after(&["analyze"]).max(1),
            "insert" | "update" | "delete" | "merge" | "prepare" | "execute" => {
                return Unsupported::because(
                    "the ledger is read-only, and nothing is kept from one query to the next",
                );
            }
            _ => 0,
        };
        Ok((&sql[it.offset(0)..it.offset(first)], &sql[it.offset(first)..it.end]))
    };
    all.iter().map(split).collect()
}

impl Words<'_> {
    fn offset(&self, token: usize) -> usize {
        self.tokens.get(token).map_or(self.end, |(_, offset)| *offset)
    }

    /// From one token up to another.
    fn text(&self, from: usize, to: usize) -> &str {
        &self.sql[self.offset(from)..self.offset(to)]
    }

    /// Without their quotes, and in lower case unless they had any.
    fn words(&self) -> Vec<String> {
        let each = self.tokens.iter().map(|(token, _)| match token {
            Token::Word(word) if word.quote_style.is_some() => word.value.clone(),
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.clone(),
            other => other.to_string().to_lowercase(),
        });
        each.collect()
    }

    fn statement(&self) -> Result<Statement> {
        let (words, end) = (self.words(), self.tokens.len());
        let words = words.iter().map(String::as_str).collect_vec();
        let named = |name: &str| (name != "all").then(|| name.to_owned());
        Ok(match words[..] {
            ["begin" | "start" | "set", ..]
                if words.contains(&"serializable") || words.contains(&"repeatable") =>
            {
                return Unsupported::because(
                    "each query sees the ledger as it then is, so a transaction cannot be isolated",
                );
            }
            ["begin", ..] | ["start", "transaction", ..] => Statement::Begin,
            ["commit" | "end", ..] => Statement::End("COMMIT"),
            ["rollback", ..] if words.contains(&"to") => Statement::Harmless("ROLLBACK"),
            ["rollback" | "abort", ..] => Statement::End("ROLLBACK"),
            ["savepoint", ..] => Statement::Harmless("SAVEPOINT"),
            ["release", ..] => Statement::Harmless("RELEASE"),
            ["reset", "all" | "timezone" | "time", ..] => Statement::SetZone(None, "RESET"),
            ["reset", ..] => Statement::Harmless("RESET"),
            ["unlisten", ..] => Statement::Harmless("UNLISTEN"),
            ["discard", "all"] => Statement::DiscardAll,
            ["discard", _] => Statement::Harmless("DISCARD"),
            ["deallocate", .., name] => Statement::Deallocate(named(name)),
            ["close", name] => Statement::Close(named(name)),
            ["set", ref rest @ ..] => set(rest)?,
            ["show", ref rest @ ..] => {
                Statement::Query(show(rest).unwrap_or_else(|| self.text(0, end).into()))
            }
            ["declare", cursor, ..] => {
                let options =
                    words.iter().skip(2).take_while(|it| **it != "for").copied().collect_vec();
                Statement::Declare {
                    cursor: cursor.into(),
                    query: self.text(options.len() + 3, end).into(),
                    is_binary: options.contains(&"binary"),
                    is_held: options.ends_with(&["with", "hold"]),
                }
            }
            [verb @ ("fetch" | "move"), ref direction @ .., cursor] => Statement::Fetch {
                cursor: cursor.into(),
                count: count(direction)?,
                only_moves: verb == "move",
            },
            ["copy", ..] => self.copy(&words)?,
            _ => Statement::Query(self.text(0, end).into()),
        })
    }

    fn copy(&self, words: &[&str]) -> Result<Statement> {
        let Some(to) =
            words.windows(2).rposition(|pair| pair == ["to", "stdout"]).filter(|&at| at > 1)
        else {
            return Unsupported::because("COPY can only go TO STDOUT. In psql, use \\copy");
        };
        let query = match words[..to].iter().position(|it| *it == "(") {
            Some(1) => self.text(2, (to - 1).max(2)).into(),
            Some(open) => format!(
                "SELECT {} FROM {}",
                self.text(open + 1, (to - 1).max(open + 1)),
                self.text(1, open)
            ),
            None => format!("FROM {}", self.text(1, to)),
        };
        let is_filler = |&at: &usize| {
            let is_text = matches!(
                self.tokens[at].0,
                Token::SingleQuotedString(_) | Token::EscapedStringLiteral(_)
            );
            !is_text && ["with", "as", "format", "(", ")", ","].contains(&words[at])
        };
        let options = (to + 2..words.len()).filter(|at| !is_filler(at)).map(|at| words[at]);
        Ok(Statement::Copy(query, copy_options(options)?))
    }
}

fn set(words: &[&str]) -> Result<Statement> {
    let (is_local, last) =
        (words.first() == Some(&"local"), words.last().copied().unwrap_or_default());
    let words = words.iter().filter(|it| !["session", "local", "to", "=", ","].contains(it));
    let words = words.map(|it| it.to_lowercase()).collect_vec();
    match words.iter().map(String::as_str).collect_vec()[..] {
        [name, ..] if HARMLESS.contains(&name) => {}
        ["timezone", _] | ["time", "zone", _] if !is_local => {
            return Ok(Statement::SetZone((last != "default").then(|| last.into()), "SET"));
        }
        ["datestyle", style, ..] if style.starts_with("iso") => {}
        ["client_encoding" | "names", "utf8" | "utf-8" | "unicode"]
        | ["intervalstyle", "postgres"]
        | ["standard_conforming_strings", "on"] => {}
        _ => {
            return Unsupported::because(
                "each query stands alone, in UTF-8, and only the session's time zone can be set for the next",
            );
        }
    }
    Ok(Statement::Harmless("SET"))
}

/// `None` for one of DuckDB's, such as SHOW TABLES.
fn show(words: &[&str]) -> Option<String> {
    let wanted = match words {
        ["transaction", "isolation", "level"] => "transaction_isolation",
        ["time", "zone"] => "timezone",
        [name] => name,
        _ => return None,
    };
    let (name, _) = catalog::parameter(wanted)?;
    Some(format!("SELECT current_setting('{name}') AS \"{name}\""))
}

fn count(direction: &[&str]) -> Result<Option<u64>> {
    let words = direction.iter().filter(|it| !["forward", "from", "in", "next"].contains(it));
    let refusal = || Unsupported("a cursor can only go forward, by a number of rows or ALL".into());
    match words.collect_vec()[..] {
        [] => Ok(Some(1)),
        [&"all"] => Ok(None),
        [number] => number.parse().ok().filter(|&it| it > 0).map(Some).ok_or_else(refusal),
        _ => Err(refusal()),
    }
}

fn copy_options<'a>(options: impl Iterator<Item = &'a str>) -> Result<CopyOptions> {
    let (mut options, mut format) = (options.peekable(), CopyFormat::Text);
    let (mut has_header, mut delimiter, mut null) = (false, None, None);
    while let Some(option) = options.next() {
        match &*option.to_lowercase() {
            "text" => format = CopyFormat::Text,
            "csv" => format = CopyFormat::Csv,
            "binary" => format = CopyFormat::Binary,
            "header" => {
                let value =
                    options.next_if(|it| ["true", "on", "1", "false", "off", "0"].contains(it));
                has_header = value.is_none_or(|it| ["true", "on", "1"].contains(&it));
            }
            "delimiter" => match options.next().map(str::as_bytes) {
                Some(&[byte]) if !b"\r\n\\\"".contains(&byte) => delimiter = Some(byte),
                _ => {
                    return Unsupported::because(
                        "COPY's delimiter is one byte, and no quote, backslash or line's end",
                    );
                }
            },
            "null" => null = options.next(),
            "encoding"
                if options
                    .next()
                    .is_some_and(|it| ["utf8", "utf-8"].contains(&&*it.to_lowercase())) => {}
            other => {
                return Unsupported::because(format!(
                    "COPY takes FORMAT, HEADER, DELIMITER and NULL, and not {other}"
                ));
            }
        }
    }
    let (usual_delimiter, usual_null) =
        if format == CopyFormat::Csv { (b',', "") } else { (b'\t', "\\N") };
    Ok(CopyOptions {
        format,
        has_header,
        delimiter: delimiter.unwrap_or(usual_delimiter),
        null: null.unwrap_or(usual_null).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::Statement::*;
    use super::*;

    #[test]
    fn statements_are_cut_at_semicolons_that_are_not_in_text() {
        let sql = "SELECT 'ä;' /* ; */;\n-- ;\nCLOSE ALL; DECLARE \"C\" BINARY CURSOR WITH HOLD FOR FROM jobs; FETCH FORWARD 5 FROM \"C\";;";

        let declared = Declare {
            cursor: "C".into(),
            query: "FROM jobs".into(),
            is_binary: true,
            is_held: true,
        };
        let fetched = Fetch { cursor: "C".into(), count: Some(5), only_moves: false };
        assert_eq!(
            read(sql).unwrap(),
            [Query("SELECT 'ä;' /* ; */".into()), Close(None), declared, fetched]
        );
        assert_eq!(read("-- ping").unwrap(), []);
        assert_eq!(
            parts("CREATE TEMP TABLE t AS SELECT 1 AS a; FROM t").unwrap(),
            [("CREATE TEMP TABLE t AS ", "SELECT 1 AS a"), ("", "FROM t")]
        );
    }

    #[test]
    fn copy_has_both_of_its_spellings() {
        let csv = CopyOptions {
            format: CopyFormat::Csv,
            has_header: true,
            delimiter: b',',
            null: "as".into(),
        };
        let expected = [Copy("SELECT job, cpus FROM jobs ".into(), csv)];

        assert_eq!(
            read("COPY jobs (job, cpus) TO STDOUT WITH CSV HEADER DELIMITER AS ',' NULL 'as'")
                .unwrap(),
            expected
        );
        assert_eq!(read("copy (SELECT job, cpus FROM jobs ) to stdout (format \"csv\", header true, null 'as')").unwrap(), expected);
    }

    #[test]
    fn what_cannot_be_honoured_is_refused() {
        for sql in [
            "SET LOCAL TIME ZONE 'Asia/Tokyo'",
            "BEGIN ISOLATION LEVEL REPEATABLE READ",
            "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
            "FETCH BACKWARD 1 FROM c",
            "COPY jobs TO '/tmp/file'",
            "COPY TO STDOUT",
            "COPY jobs TO STDOUT (FORCE_QUOTE *)",
        ] {
            assert!(read(sql).is_err(), "{sql}");
        }
    }
}
