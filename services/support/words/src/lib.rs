//! What every message to a person needs.

use std::borrow::Cow;

/// Users' text, with what a terminal would act on spelled out instead.
pub fn printable(text: &str) -> Cow<'_, str> {
    // The second range reorders the text around it.
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Such as `1 job` or `3 jobs`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A statement of what is wrong, followed by what to do about it.
pub fn with_hint(message: impl std::fmt::Display, hint: Option<String>) -> String {
    let message = message.to_string();
    match hint {
        Some(hint) if message.contains('\n') => format!("{message}\n{hint}"),
        Some(hint) => format!("{message}. {hint}"),
        None => message,
    }
}
