//! Erasing a person, and expiring personal data.

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_api::Error;
use sledger_api::requests::{Forget, Forgotten, Reach};
use sledger_billing::NameKind;
use sledger_daemon::config::Retention;
use sledger_erasure::{PSEUDONYM_PREFIX, mentions, mentions_part};
use sledger_events::{Body, Erasure, Event, Source};
use sledger_ledger::{Ledger, Live, Progress};
use sledger_organisation::key;
use sledger_query::{Logins, Query, on_all_clusters};
use sledger_slurm::time::UnixSeconds;

use crate::call::{Call, real_time_s};
use crate::corrections::decision::Signer;
use crate::corrections::names::Names;

const DAY_S: i64 = 86_400;
/// Slurm itself writes these, in records of no person.
const NO_PERSONS: [&str; 2] = ["root", "nobody"];

pub fn forget(Forget { what, signature }: &Forget, call: &Call<'_>) -> Result<Reach> {
    ensure!(!signature.reason.trim().is_empty(), Error::BlankReason);
    if let Some(kept) = sledger_ledger::kept_stores(call.dir()).first() {
        anyhow::bail!(
            "{} is an old store, which has all that would be erased. Delete it, or move it away",
            kept.display()
        );
    }
    let (ledger, now) = (call.read()?, call.now_s());
    let (logins, text_before) = match *what {
        Forgotten::User(ref login) => (named(login, ledger.query())?, None),
        Forgotten::Before { time, with_users } => {
            let problem =
                "it is in the future, and would take the text of jobs that have yet to run";
            ensure!(time <= now.min(real_time_s()), Error::invalid("--before", problem));
            (
                if with_users { departed(time, now, ledger.query())? } else { Logins::new() },
                Some(time),
            )
        }
    };
    let reach = reach(&logins, text_before, ledger.query())?;
    if signature.dry_run {
        return Ok(reach);
    }
    let signer = Signer { author: call.author(signature.on_behalf_of.as_deref()), at: now };
    let erasures = vec![erasure(&logins, text_before, (signer, &signature.reason), &ledger)?];
    drop(ledger);
    match call.server() {
        Some(server) => server.live().erase(erasures, &call.progress())?,
        None => {
            let mut writer = call.write()?;
            writer.erase(erasures, &call.progress())?;
            writer.close()?;
        }
    }
    Ok(reach)
}

/// Applies a server's standing rule, if its time has come. It then gives the number of logins that it has erased.
pub fn expire(live: &Live, retention: &Retention, now: UnixSeconds) -> Result<Option<usize>> {
    let Some(keep_days) = retention.keep_days else { return Ok(None) };
    let (ledger, before) = (live.read()?, now - i64::from(keep_days.get()) * DAY_S);
    let last = ledger.erasures()?.iter().filter_map(|it| it.erasure()?.text_before).max();
    if last.is_some_and(|last| before - last < i64::from(retention.every_days.get()) * DAY_S) {
        return Ok(None);
    }
    // In a ledger that has fallen behind, everyone seems to have left.
    let is_current = ledger.query().clusters()?.iter().any(|it| it.last_seen >= Some(before));
    let logins = if retention.users && is_current {
        departed(before, now, ledger.query())?
    } else {
        Logins::new()
    };
    let (signer, reason) = (
        Signer { author: "the server".into(), at: now },
        format!("retention.keep_days = {keep_days}"),
    );
    let erasures = vec![erasure(&logins, Some(before), (signer, &reason), &ledger)?];
    drop(ledger);
    live.erase(erasures, &Progress::default())?;
    Ok(Some(logins.len()))
}

fn is_a_persons(login: &str) -> bool {
    !NO_PERSONS.contains(&login) && !login.starts_with(PSEUDONYM_PREFIX)
}

/// With the person's former logins.
fn named(login: &str, query: Query<'_>) -> Result<Logins> {
    let login = login.trim().to_owned();
    ensure!(
        is_a_persons(&login),
        Error::invalid("USER", format!("{login} is not a person's login"))
    );
    if !query.logins()?.contains(&login) && !query.has_decided(&login)? {
        Names::in_store(query, None).check(NameKind::User, [&login])?;
    }
    with_other_logins(vec![login], query)
}

fn departed(before: UnixSeconds, now: UnixSeconds, query: Query<'_>) -> Result<Logins> {
    with_other_logins(query.departed_users(before, now)?, query)
}

fn with_other_logins(logins: Vec<String>, query: Query<'_>) -> Result<Logins> {
    Ok(query.with_renamed(logins)?.into_iter().filter(|(it, _)| is_a_persons(it)).collect())
}

fn reach(logins: &Logins, before: Option<UnixSeconds>, query: Query<'_>) -> Result<Reach> {
    let named = |(login, clusters): (&String, &Option<Vec<String>>)| match clusters {
        Some(clusters) => format!("{login} on {}", clusters.join(" and ")),
        None => login.clone(),
    };
    Ok(Reach {
        logins: logins.iter().map(named).collect(),
        footprint: query.footprint(&on_all_clusters(logins), before)?,
        namesakes: namesakes(logins, query)?,
    })
}

/// What stays, though it has one of the logins or a part of a name in it.
fn namesakes(logins: &Logins, query: Query<'_>) -> Result<Vec<(String, String)>> {
    let logins = on_all_clusters(logins);
    if logins.is_empty() {
        return Ok(Vec::new());
    }
    let (full_names, mut things) =
        (query.personal_values(&logins)?, query.names_of_things(&logins)?);
    things.retain(|(kind, name)| {
        let lowered = name.to_lowercase();
        let has_login =
            logins.iter().any(|it| lowered.contains(&it.to_lowercase()) && mentions(name, it));
        let is_standard = name.split('=').next().is_some_and(|it| key::STANDARD.contains(&it));
        let goes = kind == "attribute"
            && (has_login && !is_standard || full_names.iter().any(|it| mentions(name, it)));
        !goes
            && (has_login
                || full_names.iter().any(|it| mentions(name, it) || mentions_part(name, it)))
    });
    Ok(things)
}

fn erasure(
    logins: &Logins,
    text_before: Option<UnixSeconds>,
    (signer, reason): (Signer, &str),
    ledger: &Ledger,
) -> Result<Event> {
    let random = || uuid::Uuid::new_v4().simple().to_string();
    // With one salt, a word is looked for among all erased people at once.
    let salt = ledger
        .erasures()?
        .iter()
        .find_map(|it| Some(it.erasure()?.salt.clone()))
        .unwrap_or_else(random);
    let identifiers = ledger.query().identifiers(logins)?.into_iter();
    let people =
        identifiers.map(|it| it.erased_as(format!("{PSEUDONYM_PREFIX}{:.12}", random()), &salt));
    // In the logins' order, the pseudonyms would say something of them.
    let people = people.sorted().collect();
    let until = ledger
        .query()
        .last_record_of(&on_all_clusters(logins))?
        .map_or(signer.at, |at| at.max(signer.at));
    let erasure =
        Erasure { author: signer.author, reason: reason.into(), text_before, until, salt, people };
    Ok(Event {
        cluster: "".into(),
        source: Source::Operator,
        as_of: Some(signer.at),
        body: Body::Erasure(Box::new(erasure)),
    })
}
