//! Rejected rows, which raise a finding until their jobs are in the ledger.

use foldhash::HashSet;
use itertools::Itertools;
use sledger_events::{JobKey, RejectedRow};
use sledger_normalizer::rejected::clues;

use crate::columns::Columns;
use crate::sql::{list, params, statement};
use crate::{Changes, Result, Store};
use sledger_rollup::Calendar;

const SQL: &str = include_str!("../../../../queries/store/rejected.sql");

impl Store {
    /// The rows' imports must already be in the store. A collector reports the rows that it cannot
    /// read as set aside instead.
    pub(crate) fn add_rejected(&self, rows: &[(Option<u32>, &RejectedRow)]) -> Result<()> {
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            let number = rows[0].0;
            let import = self.rows(statement(SQL, "import"), &params!["number" => number])?.pop();
            let (format, timezone): (String, String) = import.unwrap_or_default();
            let zone = Calendar::named(&timezone).0;
            let rows = rows.iter().map(|(_, row)| (row, clues(row, &format, &zone)));
            let rows = rows.collect_vec();
            let columns = Columns::of(&rows)
                .uint("import_number", |_| number)
                .ulong("line", |(row, _)| row.line)
                .text("text", |(row, _)| row.text.as_str())
                .text("reason", |(row, _)| row.reason.as_str())
                .flag("may_be_job", |(_, clues)| clues.is_some())
                .text("job", |(_, clues)| clues.as_ref()?.job.as_deref())
                .owned_text("ids", |(_, clues)| Some(list(&clues.as_ref()?.ids)))
                .text("id_start", |(_, clues)| clues.as_ref()?.id_start.as_deref())
                .text("state", |(_, clues)| clues.as_ref()?.state)
                .int("latest_time", |(_, clues)| clues.as_ref()?.latest_time)
                .int("first_at", |(_, clues)| clues.as_ref()?.first_at)
                .int("last_at", |(_, clues)| clues.as_ref()?.last_at);
            self.append("rejected_rows", &columns.finish())?;
        }
        Ok(())
    }

    /// Looks again for the jobs of rejected rows, if one of those jobs has changed or `is_due`.
    pub(crate) fn find_what_imports_left_out(&self, changes: &Changes, is_due: bool) -> Result<()> {
        if !self.one::<(bool,)>(statement(SQL, "has_any"), &[])?.0 {
            return Ok(());
        }
        let suspected = self.map_rows(statement(SQL, "suspected_ids"), &[], |row| row.get(0))?;
        let suspected: HashSet<Option<u32>> = suspected.into_iter().collect();
        let mut changed = changes.clusters.values().flat_map(|changed| &changed.keys);
        let is_suspected =
            |key: &JobKey| suspected.contains(&None) || suspected.contains(&Some(key.id()));
        match is_due || changes.has_learned || changed.any(is_suspected) {
            true => self.run_script(statement(SQL, "find")),
            false => Ok(()),
        }
    }
}
