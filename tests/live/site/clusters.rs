//! A backfill from a database from which clusters were deleted.

use super::Site;
use crate::support::{Ledger, assert_has};

pub fn a_deleted_one_is_read_if_its_tables_are_there(site: &Site) {
    site.lab.run("sacctmgr -i add cluster dropped; sacctmgr -i add cluster restored");
    // slurmdbd keeps the row of a cluster that is over a day old, and drops its tables.
    site.sql("UPDATE cluster_table SET creation_time = creation_time - 2 * 86400");
    site.lab.run("sacctmgr -i delete cluster dropped; sacctmgr -i delete cluster restored");
    assert_eq!(site.sql("SELECT count(*) FROM cluster_table WHERE deleted"), "2\n");
    let restore = ["assoc", "event", "job", "resv", "step", "suspend", "wckey"]
        .map(|it| format!("CREATE TABLE restored_{it}_table AS SELECT * FROM lab_{it}_table;"));
    site.sql(&restore.concat());
    let jobs = site.sql("SELECT count(*) FROM restored_job_table");
    let ledger = Ledger::on_real_clock();

    site.backfill(&ledger, "").succeeded();

    assert_eq!(
        ledger.sql("SELECT cluster, count(*) FROM jobs GROUP BY ALL ORDER BY ALL"),
        ["lab", "restored"].map(|cluster| format!("{cluster},{}", jobs.trim()))
    );
    let refused = site.backfill(&ledger, "--cluster dropped");
    assert_eq!(refused.status, 1);
    assert_has(&refused.err, "cluster dropped was deleted, and slurmdbd dropped its tables");
}
