//! `sledger export`. The live tests read it with DuckDB and pyarrow.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::{HEADER, Ledger, assert_has, job};

/// The file in each folder of the view `jobs`, and how many rows it has.
fn parts(ledger: &Ledger) -> BTreeMap<String, (PathBuf, i64)> {
    let entries = |dir: &Path| {
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    };
    let top = ledger.path("out/jobs");
    let months = entries(&top).into_iter().flat_map(|cluster| entries(&cluster));
    let part = |month: PathBuf| {
        let [file] = entries(&month).try_into().unwrap();
        let rows = SerializedFileReader::new(File::open(&file).unwrap())
            .unwrap()
            .metadata()
            .file_metadata()
            .num_rows();
        (month.strip_prefix(&top).unwrap().display().to_string(), (file, rows))
    };
    months.map(part).collect()
}

#[test]
fn only_the_months_that_changed_are_written_again() {
    let in_month = |id, month| job(id, 0..1, "n1", "cpu=1").replace("2025-03", month);
    let ledger = Ledger::new();
    // Midnight in Berlin is still the month before in UTC.
    let import = |rows: &[&str]| {
        ledger.pipe("import - --cluster a/b --timezone Europe/Berlin", rows.concat()).succeeded()
    };
    import(&[HEADER, &in_month("1", "2025-03"), &in_month("2", "2025-04")]);
    import(&[HEADER, &in_month("3", "2025-05")]);
    ledger.ok("export out");
    let before = parts(&ledger);
    assert_has(&ledger.ok("export out"), "Wrote 0 partitions");

    import(&[HEADER, &in_month("4", "2025-04")]);
    ledger.ok("correct retract 2 --reason r");
    ledger.ok("export out");

    let (after, march, april) =
        (parts(&ledger), "cluster=a%2Fb/month=2025-03", "cluster=a%2Fb/month=2025-04");
    assert_eq!(after.keys().collect::<Vec<_>>(), [march, april]);
    assert_eq!((before.len(), &after[march], after[april].1), (3, &before[march], 2));
    assert!(ledger.path("out/_SUCCESS").exists());
}

#[test]
fn a_folder_that_is_no_export_is_left_alone() {
    let ledger = Ledger::with("JobID\n1\n");
    ledger.write("out/jobs/mine/thesis.tex", "");

    assert_has(&ledger.fails(1, "export out"), "not an export");
    assert!(ledger.path("out/jobs/mine/thesis.tex").exists());
}
