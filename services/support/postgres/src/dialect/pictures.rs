//! The patterns of `to_char`, `to_date` and `to_timestamp`.

use postgres_types::Type;

use super::tree::{self, Node, call, cast, cast_as, integer, text, text_in, type_of};
use crate::{Result, Unsupported};

/// Each with its code in `strftime`, and that without padding. A longer one comes before its prefixes.
const FIELDS: [(&str, &str, &str); 23] = [
    ("YYYY", "%Y", "%Y"),
    ("IYYY", "%G", "%G"),
    ("YY", "%y", "%-y"),
    ("MONTH", "%B", "%B"),
    ("MON", "%b", "%b"),
    ("MM", "%m", "%-m"),
    ("MI", "%M", "%-M"),
    ("MS", "%g", "%g"),
    ("US", "%f", "%f"),
    ("DAY", "%A", "%A"),
    ("DY", "%a", "%a"),
    ("DDD", "%j", "%-j"),
    ("DD", "%d", "%-d"),
    ("HH24", "%H", "%-H"),
    ("HH12", "%I", "%-I"),
    ("HH", "%I", "%-I"),
    ("SSSS", "", ""),
    ("SS", "%S", "%-S"),
    ("IW", "%V", ""),
    ("ID", "%u", "%u"),
    ("AM", "%p", "%p"),
    ("PM", "%p", "%p"),
    ("Q", "Q", "Q"),
];
/// The length of the longest month's name, and of the longest day's.
const NAME_WIDTH: u8 = 9;

enum Piece<'a> {
    Text(&'a str),
    /// As it was written, its code, and whether it is padded.
    Field(&'a str, &'static str, bool),
}

fn unknown<T>(picture: &str) -> Result<T> {
    Unsupported::because(format!(
        "the pattern {picture}. docs/postgresql.md lists what a pattern may have"
    ))
}

fn constant(picture: &Node) -> Result<&str> {
    text_in(picture).ok_or_else(|| Unsupported("a pattern that is not a constant".into()))
}

fn pieces(picture: &str) -> Result<Vec<Piece<'_>>> {
    let starts = |text: &str, word: &str| {
        text.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
    };
    let (mut rest, mut pieces) = (picture, Vec::new());
    while let Some(next) = rest.chars().next() {
        let is_padded = !starts(rest, "FM");
        rest = &rest[if is_padded { 0 } else { 2 }..];
        let (piece, length) = match FIELDS.into_iter().find(|(name, ..)| starts(rest, name)) {
            Some((name, padded, bare)) => match if is_padded { padded } else { bare } {
                "" => return unknown(picture),
                code => (Piece::Field(&rest[..name.len()], code, is_padded), name.len()),
            },
            None if next == '"' => match rest[1..].split_once('"') {
                Some((quoted, _)) if !quoted.contains('\\') => {
                    (Piece::Text(quoted), quoted.len() + 2)
                }
                _ => return unknown(picture),
            },
            None if next.is_alphabetic() || next == '\\' || rest.starts_with(",YYY") => {
                return unknown(picture);
            }
            None => (Piece::Text(&rest[..next.len_utf8()]), next.len_utf8()),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    Ok(pieces)
}

/// What `to_char` gives.
pub(super) fn written(value: &Node, picture: &Node) -> Result<Node> {
    if tree::is_null(picture) {
        return Ok(cast(tree::null(), &Type::TEXT));
    }
    let picture = constant(picture)?;
    let is_of_a_time =
        pieces(picture).is_ok_and(|all| all.iter().any(|it| matches!(it, Piece::Field(..))));
    if !is_of_a_time {
        return number(value, picture);
    }
    let each = pieces(picture)?.into_iter().map(|piece| match piece {
        Piece::Text(words) => Ok(text(words)),
        Piece::Field(_, code, true) if type_of(value) == Type::INTERVAL => {
            let units = [("%d", "day"), ("%H", "hour"), ("%M", "minute"), ("%S", "second")];
            let Some((_, unit)) = units.into_iter().find(|(own, _)| *own == code) else {
                return unknown(picture);
            };
            Ok(call("pg.two_digits", [call("date_part", [text(unit), value.clone()])]))
        }
        Piece::Field(_, "Q", _) => Ok(cast(call("quarter", [value.clone()]), &Type::TEXT)),
        Piece::Field(spelling, code, is_padded) => {
            let mut field = call("strftime", [value.clone(), text(code)]);
            if ["%B", "%A"].contains(&code) && is_padded {
                field = call("rpad", [field, integer(NAME_WIDTH), text(" ")]);
            }
            let case = [("upper", spelling.to_uppercase()), ("lower", spelling.to_lowercase())];
            Ok(case
                .into_iter()
                .find(|(_, it)| it == spelling)
                .map_or(field.clone(), |(case, _)| call(case, [field])))
        }
    });
    let each: Vec<Node> = each.collect::<Result<_>>()?;
    each.into_iter()
        .reduce(|before, next| call("||", [before, next]))
        .map_or_else(|| unknown(picture), Ok)
}

/// What `to_timestamp` gives, without a zone.
pub(super) fn read(value: &Node, picture: &Node) -> Result<Node> {
    let picture = constant(picture)?;
    let each = pieces(picture)?.into_iter().map(|piece| match piece {
        Piece::Text(words) => Ok(words.replace('%', "%%")),
        // The two disagree about a short year's century, and about fractions.
        Piece::Field(_, "Q" | "%y" | "%-y" | "%g" | "%f", _) => unknown(picture),
        Piece::Field(_, code, _) => Ok(code.into()),
    });
    Ok(call("strptime", [value.clone(), text(&each.collect::<Result<String>>()?)]))
}

fn number(value: &Node, picture: &str) -> Result<Node> {
    let spelled = picture.to_uppercase().replace('G', ",").replace('D', ".");
    let (is_padded, digits) =
        spelled.strip_prefix("FM").map_or((true, &*spelled), |rest| (false, rest));
    let (digits, suffix) = digits.strip_suffix('%').map_or((digits, ""), |rest| (rest, "%"));
    let (whole, decimals) = digits.split_once('.').unwrap_or((digits, ""));
    let is_digits = |part: &str| part.chars().all(|it| "09".contains(it));
    let groups: Vec<&str> = whole.split(',').collect();
    let is_regular =
        groups.iter().all(|it| is_digits(it)) && groups[1..].iter().all(|it| it.len() == 3);
    if !is_regular
        || !is_digits(decimals)
        || digits.ends_with('.')
        || digits.is_empty()
        || groups.len() > 1 && groups[0].len() > 3
    {
        return unknown(picture);
    }
    let slots = groups.concat();
    let digits_of_value = match crate::types::is_float(&type_of(value)) {
        true => call("printf", [text(&format!("%.{}f", decimals.len())), value.clone()]),
        false => call("pg.digits", [value.clone()]),
    };
    let rounded = cast_as(digits_of_value, tree::decimal(decimals.len()));
    // A 0 keeps the zeros from there to the point.
    let least_whole = slots.find('0').map_or(0, |at| slots.len() - at);
    let least_decimals =
        if is_padded { decimals.len() } else { decimals.rfind('0').map_or(0, |at| at + 1) };
    let width = if is_padded { digits.len() + 1 } else { 0 };
    let sizes = [slots.len(), least_whole, least_decimals, width].map(integer);
    let separator = text(if groups.len() > 1 { "," } else { "" });
    Ok(call("||", [call("pg.picture", [&[rounded, separator], &sizes[..]].concat()), text(suffix)]))
}
