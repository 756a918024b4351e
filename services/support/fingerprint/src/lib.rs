//! For build scripts: a hash of Rust, SQL and Avro files that changes only if their meaning may have.
//!
//! Comments, documentation, layout and tests do not count.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Of all files in or below `included`, but those in `excluded`. Each path must exist.
pub fn fingerprint(included: &[PathBuf], excluded: &[PathBuf]) -> Result<String> {
    if let Some(missing) = included.iter().chain(excluded).find(|path| !path.exists()) {
        return Err(format!("{} does not exist", missing.display()).into());
    }
    let (mut hash, mut waiting) = (Sha256::new(), included.to_vec());
    while let Some(path) = waiting.pop() {
        if excluded.contains(&path) || path.file_stem().is_some_and(|stem| stem == "tests") {
            continue;
        }
        if path.is_dir() {
            let entries = fs::read_dir(&path)?.map(|entry| Ok(entry?.path()));
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort();
            waiting.extend(entries);
        } else {
            hash.update(meaning_of(&path).map_err(|error| format!("{}: {error}", path.display()))?);
        }
    }
    Ok(format!("{:x}", hash.finalize()))
}

fn meaning_of(file: &Path) -> Result<String> {
    match file.extension().and_then(|extension| extension.to_str()) {
        Some("rs") => Ok(rust(fs::read_to_string(file)?.parse()?)),
        Some("sql") => Ok(sql(&fs::read_to_string(file)?)),
        Some("avsc") => Ok(avro(serde_json::from_slice(&fs::read(file)?)?).to_string()),
        // Such as an editor's backup.
        _ => Ok(String::new()),
    }
}

fn rust(code: TokenStream) -> String {
    let is_mark = |token: &TokenTree, wanted| matches!(token, TokenTree::Punct(mark) if mark.as_char() == wanted);
    let (mut words, mut tokens) = (Vec::new(), code.into_iter().peekable());
    while let Some(token) = tokens.next() {
        if is_mark(&token, '#') {
            tokens.next_if(|next| is_mark(next, '!'));
            match tokens.next().map(|attribute| attribute.to_string().replace(' ', "")) {
                Some(attribute) if attribute.starts_with("[doc=") => {}
                Some(attribute) if attribute == "[cfg(test)]" => {
                    // The item ends with a semicolon or a block.
                    tokens.find(|token| match token {
                        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
                        other => is_mark(other, ';'),
                    });
                }
                attribute => words.extend(attribute),
            }
        } else if let TokenTree::Group(group) = &token {
            words.push(format!("{:?}({})", group.delimiter(), rust(group.stream())));
        // rustfmt adds a last comma when a comment makes it spread a list over lines.
        } else if !is_mark(&token, ',') || tokens.peek().is_some() {
            words.push(token.to_string());
        }
    }
    words.join(" ")
}

/// The comments that name statements are kept, since code finds a statement by its name.
fn sql(mut text: &str) -> String {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let end_at = |found: Option<usize>| found.map_or(text.len(), |at| at + first.len_utf8());
        let rest = &text[first.len_utf8()..];
        let word;
        (word, text) = text.split_at(match first {
            '-' if rest.starts_with('-') => end_at(rest.find('\n')),
            '\'' | '"' => end_at(rest.find(first).map(|at| at + 1)),
            _ if first.is_alphanumeric() => end_at(rest.find(|c: char| !c.is_alphanumeric())),
            _ => first.len_utf8(),
        });
        let is_comment = word.starts_with("--") && !word.starts_with("-- name: ");
        if !is_comment && !first.is_whitespace() {
            words.push(word);
        }
    }
    words.join(" ")
}

fn avro(schema: Value) -> Value {
    match schema {
        Value::Array(items) => items.into_iter().map(avro).collect(),
        Value::Object(members) => {
            let kept = members.into_iter().filter(|(name, _)| name != "doc");
            kept.map(|(name, value)| (name, avro(value))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(name: &str, content: &str) -> String {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(name), content).unwrap();
        fingerprint(&[dir.path().into()], &[]).unwrap()
    }

    const RULE: &str = r#"fn hours(s: i64) -> i64 { f(s / 3600, "a // b") }"#;
    const QUERY: &str = "-- name: hours\nSELECT s / 3600, 'a -- b' FROM runs;";
    const SCHEMA: &str = r#"{"fields": [{"name": "doc", "doc": "Old.", "default": 0}]}"#;

    #[test]
    fn comments_layout_and_tests_do_not_count() {
        let rule = "//! Rules.\n/// Hours.\nfn hours(s: i64) -> i64 {\n f(\n s / 3600, // Why.\n \"a // b\",\n)\n}\n\
            #[cfg(test)]\nmod tests { fn check() {} }\n#[cfg(test)]\nmod more;";
        let query =
            "-- It's new.\n-- name: hours\nSELECT\n  s/3600, -- Why.\n  'a -- b'\nFROM runs;\n";

        assert_eq!(of("a.rs", rule), of("a.rs", RULE));
        assert_eq!(of("a.sql", query), of("a.sql", QUERY));
        assert_eq!(of("a.avsc", &SCHEMA.replace("Old", "New")), of("a.avsc", SCHEMA));
        assert_eq!(of("tests.rs", RULE), of("tests.rs", ""));
    }

    #[test]
    fn any_other_change_counts() {
        for (name, content, changes) in [
            (
                "a.rs",
                RULE,
                &[("3600", "3601"), ("// b", "// c"), ("a //", "a  //"), ("fn", "#[cfg(unix)] fn")]
                    [..],
            ),
            (
                "a.sql",
                QUERY,
                &[("3600", "3601"), ("-- b", "-- c"), ("a --", "a  --"), ("hours", "days")],
            ),
            ("a.avsc", SCHEMA, &[("0", "1"), ("\"doc\",", "\"dog\",")]),
        ] {
            for (old, new) in changes {
                assert_ne!(of(name, &content.replace(old, new)), of(name, content), "{new}");
            }
        }
    }
}
