//! Names the store's version after the code that decides its rows. A changed rule then cannot leave
//! users with the old rule's answers, and a changed comment or report rebuilds nothing.

use std::path::{Path, PathBuf};

/// A new file in these folders counts, until it is listed below.
const DECIDES_ROWS: &[&str] = &[
    "services/domain",
    "services/storage/journal/src",
    "services/storage/ledger/src",
    // These decide which closed months are noted as settled.
    "services/storage/query/src/closings.rs",
    "services/storage/query/src/periods.rs",
    "services/storage/query/src/statement.rs",
    "queries/closings.sql",
    "queries/periods.sql",
    "queries/statement.sql",
    "services/storage/store/src",
    // It names DuckDB's version.
    "services/support/libduckdb/build.rs",
    "schemas",
    "queries/charges.sql",
    "queries/fairshare.sql",
    "queries/macros.sql",
    "queries/prices.sql",
    "queries/store",
    "queries/tables.sql",
    "queries/views.sql",
];

const DOES_NOT: &[&str] = &[
    "services/domain/billing/src/budget/balance.rs",
    "services/domain/billing/src/budget/book.rs",
    "services/domain/billing/src/budget/curve.rs",
    "services/domain/billing/src/budget/draft.rs",
    "services/domain/billing/src/budget/limits",
    "services/domain/billing/src/budget/links.rs",
    "services/domain/billing/src/budget/meter.rs",
    "services/domain/billing/src/budget/notices.rs",
    "services/domain/billing/src/budget/reach.rs",
    "services/domain/billing/src/budget/statement.rs",
    "services/domain/billing/src/budget/tariff.rs",
    "services/domain/billing/src/budget/unit.rs",
    "services/domain/billing/src/checklist.rs",
    "services/domain/billing/src/invoice.rs",
    "services/domain/billing/src/money.rs",
    "services/domain/billing/src/prices.rs",
    "services/domain/billing/src/settlement.rs",
    "services/domain/billing/src/vocabulary.rs",
    "services/domain/billing/src/wording.rs",
    "services/domain/erasure",
    "services/domain/fairshare/src/assumption.rs",
    "services/domain/normalizer/src/finding_groups.rs",
    "services/domain/rollup/src/reports.rs",
    "services/storage/journal/src/copy.rs",
    "services/storage/journal/src/manifest.rs",
    "services/storage/journal/src/rewrite.rs",
    "services/storage/journal/src/writer.rs",
    "services/storage/ledger/src/backup.rs",
    "services/storage/ledger/src/erase.rs",
    "services/storage/ledger/src/erased.rs",
    "services/storage/ledger/src/folder.rs",
    "services/storage/ledger/src/heartbeats.rs",
    "services/storage/ledger/src/import.rs",
    "services/storage/ledger/src/live.rs",
    "services/storage/ledger/src/progress.rs",
    "services/storage/ledger/src/reader.rs",
    "services/storage/ledger/src/supersede.rs",
    "services/storage/ledger/src/upgrade.rs",
    "services/storage/store/src/answers.rs",
    "services/storage/store/src/turns.rs",
];

fn main() -> sledger_fingerprint::Result<()> {
    let in_repository = |paths: &[&str]| -> Vec<PathBuf> {
        paths.iter().map(|path| Path::new("../../..").join(path)).collect()
    };
    let included = in_repository(DECIDES_ROWS);
    included.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    let version = sledger_fingerprint::fingerprint(&included, &in_repository(DOES_NOT))?;
    println!("cargo::rustc-env=STORE_VERSION={version:.16}");
    Ok(())
}
