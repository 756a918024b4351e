//! PostgreSQL's little languages for text: SIMILAR TO, regular expressions and `format`.

use super::casts::as_text;
use super::tree::{Node, call, cast, integer, text, text_in};
use crate::{Result, Type, Unsupported};

/// In PostgreSQL a dot matches a line's end too.
const DOT_MATCHES_ALL: &str = "(?s)";

/// The regular expression that must match all of what is SIMILAR TO a pattern.
pub(super) fn similar(pattern: &str) -> String {
    let (mut regex, mut characters, mut is_in_class) =
        (String::from(DOT_MATCHES_ALL), pattern.chars(), false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => regex.extend(['\\'].into_iter().chain(characters.next())),
            '%' if !is_in_class => regex += ".*",
            '_' if !is_in_class => regex += ".",
            '.' | '^' | '$' if !is_in_class => regex.extend(['\\', character]),
            _ => {
                is_in_class =
                    character == '[' || is_in_class && (character != ']' || regex.ends_with(':'));
                regex.push(character);
            }
        }
    }
    regex
}

pub(super) fn regex(pattern: &Node) -> Result<Node> {
    let Some(pattern) = text_in(pattern) else { return Ok(pattern.clone()) };
    let (mut regex, mut characters) = (String::from(DOT_MATCHES_ALL), pattern.chars());
    while let Some(character) = characters.next() {
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, Some('b' | 'B')) => {
                return Unsupported::because(
                    "\\b is a backspace in PostgreSQL's patterns, and a word's edge in DuckDB's. For the edge, write \\y",
                );
            }
            (_, Some('y')) => regex += "\\b",
            (_, Some('w')) if regex.rfind('[') > regex.rfind(']') => regex += r"\pL\pN_",
            (_, Some('w')) => regex += r"[\pL\pN_]",
            (character, escaped) => regex.extend([character].into_iter().chain(escaped)),
        }
    }
    Ok(text(&regex))
}

/// A pattern whose match is taken out of the text. Of two alternatives that both match, PostgreSQL
/// takes the longer, and DuckDB the first.
pub(super) fn for_extracting(pattern: &Node) -> Result<Node> {
    match text_in(pattern).filter(|it| may_prefer_shorter(it)) {
        Some(pattern) => Unsupported::because(format!(
            "alternatives in {pattern} that may begin alike. Make them plain words, with the longest first"
        )),
        None => regex(pattern),
    }
}

/// The places of the parentheses and bars that are neither escaped nor in a class.
fn structure(pattern: &str) -> Vec<(usize, char)> {
    let (mut characters, mut is_in_class, mut found) = (pattern.char_indices(), false, Vec::new());
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' | ']' => is_in_class = character == '[',
            '(' | '|' | ')' if !is_in_class => found.push((at, character)),
            _ => {}
        }
    }
    found
}

/// How many of its parentheses capture.
pub(super) fn groups_in(pattern: &str) -> usize {
    structure(pattern)
        .iter()
        .filter(|&&(at, it)| it == '(' && !pattern[at..].starts_with("(?"))
        .count()
}

fn may_prefer_shorter(pattern: &str) -> bool {
    // The plain text with which an alternative must begin, and whether that is all of it.
    let beginning = |at: usize| {
        let rest = pattern[at..].trim_start_matches("?:");
        let end = rest.find(|it| r"\.[(){|^$+*?".contains(it)).unwrap_or(rest.len());
        let mut plain = rest[..end].to_lowercase();
        plain.truncate(if rest[end..].starts_with(['*', '?', '{']) {
            plain.floor_char_boundary(plain.len().saturating_sub(1))
        } else {
            plain.len()
        });
        (plain, end == rest.len() || rest[end..].starts_with(['|', ')']))
    };
    let mut open_groups = vec![vec![beginning(0).0]];
    for (at, character) in structure(pattern) {
        let (own, is_whole) = beginning(at + 1);
        match (character, open_groups.last_mut()) {
            ('(', _) => open_groups.push(vec![own]),
            ('|', Some(earlier)) => {
                if earlier.iter().any(|it| own.starts_with(it) || !is_whole && it.starts_with(&own))
                {
                    return true;
                }
                earlier.push(own);
            }
            _ => drop(open_groups.pop()),
        }
    }
    false
}

/// What `regexp_match` gives.
pub(super) fn matched(value: &Node, pattern: &Node) -> Result<Node> {
    // DuckDB gives no NULL for a group that takes no part in the match.
    let is_certain =
        |it: &&str| !it.contains('|') && [")?", ")*", "){0"].iter().all(|end| !it.contains(end));
    let Some(groups) = text_in(pattern).filter(is_certain).map(groups_in) else {
        return Unsupported::because(
            "regexp_match with alternatives, optional groups, or a pattern that is not a constant",
        );
    };
    let pattern = regex(pattern)?;
    let part = |group| call("regexp_extract", [value.clone(), pattern.clone(), integer(group)]);
    let parts = call("list_value", (groups.min(1)..=groups).map(part).collect::<Vec<_>>());
    Ok(call("pg.groups", [value.clone(), pattern, parts]))
}

pub(super) fn formatted(template: &Node, values: &[Node]) -> Result<Node> {
    let refusal =
        || Unsupported("format with anything but a constant that has %s, %I and %% in it".into());
    let (mut rest, mut values, mut pieces) =
        (text_in(template).ok_or_else(refusal)?, values.iter(), Vec::new());
    while let Some((before, after)) = rest.split_once('%') {
        let mut value = || {
            let value = values.next().ok_or_else(refusal)?.clone();
            Ok(match super::tree::type_of(&value) {
                Type::BOOL => call("pg.letter", [value]),
                _ => cast(as_text(value), &Type::TEXT),
            })
        };
        let piece = match after.chars().next() {
            Some('%') => text("%"),
            Some('s') => value()?,
            Some('I') => call("pg.quote_ident/1", [value()?]),
            _ => return Err(refusal()),
        };
        pieces.extend([text(before), piece]);
        rest = &after[1..];
    }
    Ok(call("concat", [pieces, vec![text(rest)]].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_similar_pattern_has_the_wildcards_of_like_but_not_within_a_class() {
        assert_eq!(similar(r"u0_%.(a|b)[%_.[:digit:]_]\%"), r"(?s)u0..*\.(a|b)[%_.[:digit:]_]\%");
        assert_eq!([r"a(b)", r"a\(b", "[(]", "(?:a)"].map(groups_in), [1, 0, 0, 0]);
    }

    #[test]
    fn alternatives_are_safe_only_if_no_later_one_can_match_more() {
        let safe = ["cpu|gpu", "abc|a", r"x(a|b)\d|c", "a[|]a", "(?:x+|y)"];
        let doubtful = ["a|abc", "(cpu|cpus)", "ab|a.", "ab?|ac", r"\d|x", "é*|x"];
        assert_eq!(
            (safe.map(may_prefer_shorter), doubtful.map(may_prefer_shorter)),
            ([false; 5], [true; 6])
        );
    }
}
