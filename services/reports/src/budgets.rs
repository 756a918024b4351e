//! Grants and the notices about them, in words.

use itertools::Itertools;
use serde_json::{Value, json};
use sledger_billing::budget::{Amount, Renewal, Unit};
use sledger_events::{GrantTerms, Notice, SetGrants};
use sledger_query::RaisedNotice;
use sledger_rollup::Calendar;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_store::{Columns, RecordBatch};
use sledger_words::{counted, printable};

/// On the clocks of `timezone`. Midnight is given as its date alone.
fn moment(at: UnixSeconds, timezone: &str) -> String {
    let calendar = Calendar::named(timezone);
    if calendar.day(at).start == at {
        calendar.date(at).to_string()
    } else {
        time::format(at, &calendar.0)
    }
}

pub(crate) fn describe(SetGrants { grants }: &SetGrants) -> String {
    if let [only] = &grants[..] {
        return describe_one(only);
    }
    let accounts = grants.iter().map(|it| &it.account).unique().count();
    let replaced = match grants.iter().filter(|it| it.replaces.is_some()).count() {
        0 => String::new(),
        count => format!(", replacing {count}"),
    };
    format!(
        "set {} for {}{replaced}",
        counted(grants.len() as u64, "grant"),
        counted(accounts as u64, "account")
    )
}

pub fn describe_one(terms: &GrantTerms) -> String {
    let GrantTerms { account, name, timezone, .. } = terms;
    let verb = match (&terms.replaces, &terms.taken_from) {
        (Some(id), _) => format!("in place of grant {id}, grant"),
        (_, Some(id)) => format!("transfer from grant {id} to"),
        _ => "grant".into(),
    };
    let amount =
        format!("{} {}", Amount::from(terms.amount_millionths), Unit::named(&terms.unit).measure());
    let renewal = Renewal::of(terms).map(|renewal| format!(" each {renewal}")).unwrap_or_default();
    let [from, to] = [terms.starts_at, terms.ends_at].map(|at| moment(at, timezone));
    let narrowed = [
        ("on", &terms.cluster),
        ("for", &terms.user),
        ("in partition", &terms.partition),
        ("with QOS", &terms.qos),
    ];
    let narrowed = narrowed
        .into_iter()
        .filter_map(|(how, name)| Some(format!(", only {how} {}", name.as_ref()?)));
    let carry_over =
        Some(Amount::from(terms.carry_over_millionths)).filter(|&it| it > Amount::ZERO);
    let carry_over =
        carry_over.map(|cap| format!(", carrying over up to {cap}")).unwrap_or_default();
    format!(
        "{verb} {account} {amount}{renewal} from {from} to {to} ({timezone}), named {name}{}{carry_over}",
        narrowed.format("")
    )
}

/// One line.
pub fn subject(notice: &Notice) -> String {
    let Notice { account, name, unit, .. } = notice;
    let subject = match (notice.used_percent, notice.days_left) {
        (Some(100..), _) => format!("{account} has used up its {unit} grant {name}"),
        (Some(percent), _) => format!("{account} has used {percent}% of its {unit} grant {name}"),
        (None, days) => format!(
            "The {unit} grant {name} of {account} ends within {}",
            counted(days.unwrap_or(0).into(), "day")
        ),
    };
    printable(&subject).into()
}

/// Granted, used and remaining.
fn amounts(notice: &Notice) -> [Amount; 3] {
    let [granted, used] = [notice.granted_millionths, notice.used_millionths].map(Amount::from);
    [granted, used, granted - used]
}

pub fn email_text(RaisedNotice { notice, raised_at, .. }: &RaisedNotice) -> String {
    let ([granted, used, remaining], timezone) = (amounts(notice), &notice.timezone);
    let measure = Unit::named(&notice.unit).measure();
    let lines = [
        format!("{}.\n", subject(notice)),
        format!("Granted:   {granted} {measure}"),
        format!("Used:      {used} {measure}"),
        format!("Remaining: {remaining} {measure}"),
        format!("Ends:      {} ({timezone})\n", moment(notice.ends_at, timezone)),
        format!(
            "These figures are from {}. For the present ones, run:\n",
            moment(*raised_at, timezone)
        ),
        format!("    sledger budget list --account {}\n", printable(&notice.account)),
    ];
    lines.join("\n")
}

/// Amounts are text, so that they stay exact.
pub fn webhook_body(RaisedNotice { notice, raised_at, .. }: &RaisedNotice) -> Value {
    let [granted, used, remaining] = amounts(notice).map(|amount| amount.to_string());
    let [raised_at, ends_at] =
        [*raised_at, notice.ends_at].map(|at| jiff::Timestamp::from_second(at).ok());
    // Chat services take `text` for markup, in which these two begin a link or a mention.
    let text = subject(notice).replace('&', "&amp;").replace('<', "&lt;");
    json!({
        "id": notice.id, "text": text, "raised_at": raised_at,
        "account": notice.account, "name": notice.name, "unit": notice.unit, "grant": notice.grant,
        "used_percent": notice.used_percent, "days_left": notice.days_left,
        "granted": granted, "used": used, "remaining": remaining, "valid_until": ends_at,
    })
}

pub fn notice_table(notices: &[RaisedNotice]) -> RecordBatch {
    let rows = notices.iter().flat_map(|raised| {
        raised.notice.destinations.iter().map(move |to| (raised, to, raised.outcomes.get(to)))
    });
    Columns::of(&rows.collect_vec())
        .time("raised_at", |(raised, ..)| Some(raised.raised_at))
        .text("account", |(raised, ..)| raised.notice.account.as_str())
        .owned_text("subject", |(raised, ..)| Some(subject(&raised.notice)))
        .text("destination", |(_, to, _)| to.as_str())
        .text("state", |(.., outcome)| match outcome {
            None => "waiting",
            Some((_, None)) => "delivered",
            Some(_) => "given up",
        })
        .time("ended_at", |&(.., outcome)| Some(outcome?.0))
        .text("reason", |&(.., outcome)| outcome?.1.as_deref())
        .text("id", |(raised, ..)| raised.notice.id.as_str())
        .finish()
}
