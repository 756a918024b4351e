//! The state of the ledger as a whole.

use anyhow::Result;
use sledger_api::Rows;
use sledger_api::requests::{ListLag, ListStatus, ShowStatus, Status};
use sledger_daemon::privacy;
use sledger_ledger::JOURNAL;
use sledger_tables::Table;

use crate::call::Call;

const LATEST_IMPORTS: usize = 20;

pub fn show(_: &ShowStatus, call: &Call<'_>) -> Result<Status> {
    let ledger = call.read()?;
    let query = ledger.query();
    let imports = query.import_table()?;
    let earlier_imports = imports.num_rows().saturating_sub(LATEST_IMPORTS);
    let open_folder =
        privacy::is_open_to_all(call.dir(), JOURNAL).then(|| std::path::absolute(call.dir()));
    Ok(Status {
        journal_bytes: ledger.journal_bytes(),
        store_bytes: ledger.store_bytes(),
        corrections_in_force: ledger.corrections()?.in_force().count(),
        open_folder: open_folder.transpose()?.map(|dir| dir.display().to_string()),
        server: call.server().map(|server| server.activity()),
        clusters: Table(query.cluster_table()?),
        partitions: Table(query.partition_table(&call.lag(query)?)?),
        imports: Table(imports.slice(earlier_imports, imports.num_rows() - earlier_imports)),
        earlier_imports,
    })
}

pub fn list(table: &ListStatus, call: &Call<'_>) -> Result<Rows> {
    let ledger = call.read()?;
    let query = ledger.query();
    call.send_table(match table {
        ListStatus::Clusters => query.cluster_table()?,
        ListStatus::Partitions => query.partition_table(&call.lag(query)?)?,
        ListStatus::Imports => query.import_table()?,
    })
}

pub fn lag(_: &ListLag, call: &Call<'_>) -> Result<Rows> {
    let ledger = call.read()?;
    call.send_table(ledger.query().currency_table(&call.lag(ledger.query())?, call.now_s())?)
}
