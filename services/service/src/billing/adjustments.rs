//! Charges and credits that no usage gives rise to.

use anyhow::{Result, ensure};
use sledger_api::requests::{AdjustAccount, Decision};
use sledger_api::{Error, Warning};
use sledger_billing::{BadAmount, Money, NameKind};
use sledger_events::{Action, Adjust};

use crate::call::Call;
use crate::clusters;
use crate::corrections::decision::decide;
use crate::corrections::names::Names;

pub fn adjust(request: &AdjustAccount, call: &Call<'_>) -> Result<Decision> {
    let AdjustAccount { account, amount, month, .. } = request;
    ensure!(amount.to_string().parse().ok() == Some(*amount), Error::invalid("amount", BadAmount));
    ensure!(*amount != Money::ZERO, Error::invalid("amount", "it is 0"));
    ensure!(!account.is_empty(), Error::invalid("account", "its name is empty"));
    let writer = call.write()?;
    let cluster = clusters::exactly_one(writer.query(), &request.cluster)?.name;
    if !request.allows_new_names {
        Names::that_may_be_new(&writer, Some(&cluster)).check(NameKind::Account, [account])?;
    }
    let closed = writer.query().closings(&cluster)?;
    if closed.iter().any(|(closed, _)| closed == month) {
        call.warn(Warning::PriceInClosedMonth { cluster: cluster.clone(), month: *month });
    } else if let Some((latest, _)) = closed.last().filter(|(latest, _)| latest > month) {
        let problem = format!(
            "{month} was never closed, so it would not be billed. Give a month after {latest}"
        );
        return Err(Error::invalid("--month", problem).into());
    }
    let adjust = Adjust {
        account: account.to_string(),
        month: month.to_string(),
        amount_millionths: amount.millionths().try_into()?,
    };
    decide(vec![(Some(cluster), Action::Adjust(adjust))], &request.signature, writer, call)
}
