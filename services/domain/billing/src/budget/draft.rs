//! A grant as an operator asks for it, and what makes one acceptable.

use serde::{Deserialize, Serialize};
use sledger_events::GrantTerms;
use sledger_organisation::Since;
use sledger_rollup::Calendar;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_slurm::time::LATEST;

use super::{Amount, Unit};

const MOST_NAME_CHARS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    pub account: AccountName,
    /// By default, its first day followed by whatever narrows it.
    pub name: Option<String>,
    pub unit: Unit,
    /// For each period, if it renews.
    pub amount: Amount,
    pub from: Since,
    pub to: Since,
    pub cluster: Option<ClusterName>,
    pub user: Option<UserName>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub renewal: Option<Renewal>,
    /// The most that one period hands on to the next.
    pub carry_over: Amount,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[strum(ascii_case_insensitive, parse_err_ty = BadGrant, parse_err_fn = unknown_renewal)]
pub enum Renewal {
    #[strum(to_string = "month", serialize = "monthly")]
    Month = 1,
    #[strum(to_string = "quarter", serialize = "quarterly")]
    Quarter = 3,
    #[strum(to_string = "year", serialize = "yearly", serialize = "annually")]
    Year = 12,
}

impl Renewal {
    pub fn of(terms: &GrantTerms) -> Option<Self> {
        let all = [Self::Month, Self::Quarter, Self::Year];
        all.into_iter().find(|&renewal| terms.renewal_months == Some(renewal as u32))
    }
}

fn unknown_renewal(_: &str) -> BadGrant {
    BadGrant::UnknownRenewal
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadGrant {
    #[error("{0} is neither cost nor a TRES such as cpu, mem, node, billing, energy or gres/gpu")]
    UnknownUnit(String),
    #[error(
        "{0:?} is not an amount: give a number under a trillion, with a point before at most six decimals"
    )]
    MalformedAmount(String),
    #[error("an amount cannot be negative. To lower a grant, give its new terms with --replace")]
    NegativeAmount,
    #[error("the period is empty: its start must be before its end, which is not part of it")]
    EmptyPeriod,
    #[error("a grant renews each month, quarter or year")]
    UnknownRenewal,
    #[error("only a grant that renews can carry anything over")]
    CarryWithoutRenewal,
    #[error(
        "a name has from 1 to {MOST_NAME_CHARS} characters, all printable, and does not begin with \"overdraft\""
    )]
    MalformedName,
    #[error("the name of its {0} is empty")]
    Unnamed(&'static str),
}

impl Draft {
    /// Its days begin by the clocks of `timezone`.
    pub fn terms(&self, timezone: &str) -> Result<GrantTerms, BadGrant> {
        let calendar = Calendar::named(timezone);
        let mut terms = GrantTerms {
            account: self.account.to_string(),
            name: String::new(),
            unit: self.unit.to_string(),
            amount_millionths: self.amount.millionths(),
            starts_at: self.from.on(&calendar),
            ends_at: self.to.on(&calendar),
            timezone: timezone.into(),
            cluster: self.cluster.as_ref().map(ToString::to_string),
            user: self.user.as_ref().map(ToString::to_string),
            partition: self.partition.as_deref().map(|name| name.trim().into()),
            qos: self.qos.as_deref().map(|name| name.trim().to_lowercase()),
            renewal_months: self.renewal.map(|renewal| renewal as u32),
            carry_over_millionths: self.carry_over.millionths(),
            replaces: None,
            taken_from: None,
        };
        terms.name = match &self.name {
            Some(name) => name.trim().into(),
            None => [&terms.cluster, &terms.user, &terms.partition, &terms.qos]
                .into_iter()
                .flatten()
                .fold(calendar.date(terms.starts_at).to_string(), |name, part| name + "-" + part),
        };
        check_terms(&terms).map(|()| terms)
    }
}

pub fn check_terms(terms: &GrantTerms) -> Result<(), BadGrant> {
    if terms.unit.parse::<Unit>()?.name() != terms.unit {
        return Err(BadGrant::UnknownUnit(terms.unit.clone()));
    }
    for millionths in [terms.amount_millionths, terms.carry_over_millionths] {
        Amount::from(millionths).to_string().parse::<Amount>()?;
    }
    let names = [
        ("account", Some(&terms.account)),
        ("user", terms.user.as_ref()),
        ("partition", terms.partition.as_ref()),
        ("QOS", terms.qos.as_ref()),
    ];
    if let Some((of, _)) = names.iter().find(|(_, name)| name.is_some_and(String::is_empty)) {
        return Err(BadGrant::Unnamed(of));
    }
    let name = &terms.name;
    let is_well_named = (1..=MOST_NAME_CHARS).contains(&name.chars().count())
        && sledger_words::printable(name) == **name
        && !name.contains(char::REPLACEMENT_CHARACTER)
        && !name.to_lowercase().starts_with("overdraft");
    let has_time =
        0 <= terms.starts_at && terms.starts_at < terms.ends_at && terms.ends_at <= LATEST;
    match terms.renewal_months {
        _ if !has_time => Err(BadGrant::EmptyPeriod),
        _ if !is_well_named => Err(BadGrant::MalformedName),
        Some(_) if Renewal::of(terms).is_none() => Err(BadGrant::UnknownRenewal),
        None if terms.carry_over_millionths > 0 => Err(BadGrant::CarryWithoutRenewal),
        _ => Ok(()),
    }
}
