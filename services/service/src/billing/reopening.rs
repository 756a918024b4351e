//! Voiding a closing.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{Decision, ReopenMonth};
use sledger_api::{Error, Warning};
use sledger_events::{Action, Reopen};

use crate::call::Call;
use crate::clusters;
use crate::corrections::decision::decide;

pub fn reopen(request: &ReopenMonth, call: &Call<'_>) -> Result<Decision> {
    let (mut writer, month) = (call.write()?, request.month);
    writer.project()?;
    let cluster = clusters::checked(writer.query(), &request.cluster)?;
    let standing = writer.query().revisions()?.into_iter().filter(|it| !it.is_void).collect_vec();
    let of_month = || standing.iter().filter(|it| it.month == month);
    let named = of_month().filter(|it| cluster.as_ref().is_none_or(|name| *name == it.cluster));
    // Clusters that were closed together share their invoices.
    let made_at = named.map(|it| it.made_at).collect_vec();
    let voided = of_month().filter(|it| made_at.contains(&it.made_at)).collect_vec();
    ensure!(!voided.is_empty(), Error::NotClosed { month });
    let is_later = |cluster, other| other > month && voided.iter().any(|it| it.cluster == cluster);
    if let Some(later) = standing.iter().rfind(|it| is_later(it.cluster.clone(), it.month)) {
        bail!(Error::NotLatestClosing {
            month,
            cluster: later.cluster.clone(),
            latest: later.month
        });
    }
    let clusters = voided.iter().map(|it| it.cluster.as_str()).collect_vec();
    let numbers = writer.query().invoice_numbers(month, &clusters)?;
    if let Some((first, last)) = numbers.first().cloned().zip(numbers.last().cloned()) {
        call.warn(Warning::InvoicesVoided { count: numbers.len() as u64, first, last });
    }
    let closings = voided.iter().map(|it| it.closing.clone()).collect();
    let action = Action::Reopen(Reopen { month: month.to_string(), closings });
    decide(vec![(None, action)], &request.signature, writer, call)
}
