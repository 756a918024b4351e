//! Detecting one cluster that was imported under two names.

use crate::sql::{list, params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/store/twins.sql");

impl Store {
    /// Checks the families that this transaction has replaced, or all families if `is_whole`.
    pub(crate) fn find_twins(&self, touched: &[String], is_whole: bool) -> Result<()> {
        let touched = params!["touched" => list(touched)];
        if !self.one::<(bool,)>(statement(SQL, "may_have_any"), &touched)?.0 {
            return Ok(());
        }
        self.run_script(statement(SQL, "forget"))?;
        let (least, greatest): (u64, u64) = self.one(statement(SQL, "changed_range"), &[])?;
        let params = params!["is_whole" => is_whole, "least" => least, "greatest" => greatest];
        self.execute(statement(SQL, "find"), &params).map(drop)
    }
}
