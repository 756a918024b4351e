//! A session's time zone, which says what a date or a time without one means.

use std::collections::HashMap;

use sledger_postgres::Unsupported;
use sledger_postgres::statement::is_plain_zone;

/// As the database of zones spells it.
pub fn named(name: &str) -> Result<String, Unsupported> {
    let zone = jiff::tz::TimeZone::get(name).ok().filter(|_| is_plain_zone(name));
    let name_in_full = zone.and_then(|it| it.iana_name().map(String::from));
    name_in_full.ok_or_else(|| Unsupported::zone(name))
}

/// From a client's first message. libpq has it from PGTZ or from `options`, and JDBC from its own zone.
pub fn at_start(parameters: &HashMap<String, String>) -> Result<String, Unsupported> {
    let options = parameters.get("options").into_iter().flat_map(|it| it.split_whitespace());
    let options = options
        .filter_map(|it| it.trim_start_matches("-c").trim_start_matches("--").split_once('='));
    let mut all =
        parameters.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain(options);
    named(all.find(|(key, _)| key.eq_ignore_ascii_case("timezone")).map_or("UTC", |(_, name)| name))
}
