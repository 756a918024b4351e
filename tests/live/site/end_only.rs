//! The row that slurmdbd makes of a job's end, when it has not had the start.

use super::Site;
use crate::lab::OLDEST;
use crate::support::Ledger;

const JOB: &str = "--parsable --uid=alice --gid=alice -A biology -p gpu -J train --qos=premium -t 30 -c 2 --mem=3000 -o /dev/null";
const STOP: &str =
    "stop() { read -r pid <../run/$1.pid; kill $pid; tail -s 0.1 --pid=$pid -f /dev/null; }";

/// Gives the job's id, and what scontrol showed of it.
fn lose_a_start(site: &Site) -> (String, String) {
    let lab = &site.lab;
    let show = |id: &str| (id.to_owned(), lab.run(&format!("scontrol show job {id}")));
    if site.release == OLDEST {
        // Only the end is queued while slurmdbd is away. The start would follow within seconds, but
        // for a controller that has lost its jobs.
        let id =
            lab.run(&format!("{STOP}; stop slurmdbd; sbatch -W {JOB} --wrap 'exit 3' || true"));
        let shown = show(id.trim());
        lab.run(&format!(
            "{STOP}; stop slurmctld; rm ../state/job_state*; echo FirstJobId=100 >>../etc/slurm.conf
             slurmdbd; until sacctmgr show cluster; do sleep 0.1; done; slurmctld"
        ));
        shown
    } else {
        // The start is queued too, and is lost only if the queue overflows. slurmdbd is then as it
        // is without the row.
        let script = "until [ -e go ]; do sleep 0.1; done; exit 3";
        let id = lab.run(&format!("sbatch {JOB} --wrap '{script}'"));
        site.await_state(id.trim(), "RUNNING");
        let shown = show(id.trim());
        site.sql(&format!("DELETE FROM lab_job_table WHERE id_job = {id}"));
        lab.run("touch go");
        shown
    }
}

pub fn made_up_values_never_win(site: &Site) {
    let (id, shown) = lose_a_start(site);
    site.await_state(&id, "FAILED");
    let sacct = |options: &str| site.lab.run(&format!("sacct -Xj {id} {options}"));
    assert_eq!(sacct("-nP -o JobName,UID,Partition,Eligible"), "allocation|0||Unknown\n");
    let import = |ledger: &Ledger, text: &str| {
        ledger.write("file", text);
        site.sledger(ledger, "import file --cluster lab").succeeded();
    };
    type Way<'a> = &'a dyn Fn(&Ledger);
    let ways: [(_, Way); 5] = [
        ("collect", &|ledger| site.collect(ledger)),
        ("backfill", &|ledger| drop(site.backfill(ledger, "").succeeded())),
        ("JSON", &|ledger| import(ledger, &sacct("--json"))),
        ("all columns", &|ledger| import(ledger, &sacct("-P -o ALL"))),
        ("few columns", &|ledger| import(ledger, &sacct("-P -o JobID,UID,Submit,End,State"))),
    ];

    for (number, (way, bring_made_up_row)) in ways.into_iter().enumerate() {
        // scontrol is trusted less than any of those. Its record comes first and last by turns.
        let ledger = Ledger::on_real_clock();
        if number % 2 == 0 {
            import(&ledger, &shown);
            bring_made_up_row(&ledger);
        } else {
            bring_made_up_row(&ledger);
            import(&ledger, &shown);
        }

        let fields = "JobName,User,UID,Account,Partition,QOS,Timelimit,State";
        assert_eq!(
            ledger.ok(&format!("sacct -nPXDj {id} -o {fields}")),
            "train|alice|61001|biology|gpu|premium|00:30:00|FAILED\n",
            "{way}"
        );
        assert_eq!(ledger.findings(), [""; 0], "{way}");
    }
}
