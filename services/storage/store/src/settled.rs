//! The closed months that are known to have nothing left to settle.

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sledger_billing::Pricing;
use sledger_rollup::Period;

use crate::closings::SQL;
use crate::columns::Columns;
use crate::sql::{list, params, statement};
use crate::{Changes, Result, Store, StoreError};

/// What a statement would find if it worked the month out again.
pub struct SettledMonth {
    pub cluster: String,
    pub period: Period,
    pub pricing: Pricing,
    /// The accounts that had usage in it.
    pub accounts: Vec<String>,
    /// Changes whenever a price, or a place in the tree, changes for those accounts in the month.
    pub price_digest: String,
}

fn json(value: &impl Serialize) -> Option<String> {
    serde_json::to_string(value).ok()
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(StoreError::damaged)
}

impl Store {
    pub fn settled_months(&self) -> Result<Vec<SettledMonth>> {
        type Row = (String, String, i64, i64, String, String, String, String, String);
        let rows = self.rows::<Row>(statement(SQL, "settled"), &[])?.into_iter();
        rows.map(|(cluster, month, from, to, price_digest, accounts, priced, unpriced, unheld)| {
            let pricing = Pricing {
                month: month.parse().map_err(StoreError::damaged)?,
                priced: from_json(&priced)?,
                unpriced: from_json(&unpriced)?,
                without_holders: from_json(&unheld)?,
            };
            let accounts = from_json(&accounts)?;
            Ok(SettledMonth { cluster, period: from..to, pricing, accounts, price_digest })
        })
        .collect()
    }

    pub fn add_settled_month(&self, month: SettledMonth) -> Result<()> {
        self.unsettle(&month.cluster, [&*month.pricing.month.to_string()].into_iter())?;
        let months = [month];
        let row = Columns::of(&months)
            .text("cluster", |it| it.cluster.as_str())
            .owned_text("month", |it| Some(it.pricing.month.to_string()))
            .int("period_start", |it| it.period.start)
            .int("period_end", |it| it.period.end)
            .text("price_digest", |it| it.price_digest.as_str())
            .owned_text("accounts", |it| json(&it.accounts))
            .owned_text("priced", |it| json(&it.pricing.priced))
            .owned_text("unpriced", |it| json(&it.pricing.unpriced))
            .owned_text("without_holders", |it| json(&it.pricing.without_holders));
        self.append("settled_months", &row.finish())
    }

    /// Statements will work these months out again.
    pub fn unsettle<'a>(&self, cluster: &str, months: impl Iterator<Item = &'a str>) -> Result<()> {
        let params = params!["cluster" => cluster, "months" => list(months.unique())];
        self.execute(statement(SQL, "unsettle"), &params).map(drop)
    }

    pub(crate) fn unsettle_changed_months(&self, changes: &Changes) -> Result<()> {
        for month in
            self.settled_months()?.iter().filter(|it| changes.touch(&it.cluster, &it.period))
        {
            self.unsettle(&month.cluster, [&*month.pricing.month.to_string()].into_iter())?;
        }
        Ok(())
    }
}
