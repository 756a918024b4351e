//! Jobs whose texts imitate what `scontrol -d show job` prints, to be billed for a cheaper GPU.

use super::Site;
use crate::daemon::settles_at;
use crate::support::Ledger;

const CHEAPER: &str = "Nodes=rtx1 GRES=gpu:gtx1080ti:1(IDX:0)";
const AS_BOB: &str = "setpriv --reuid=bob --regid=bob --init-groups";
const JOB: &str = "sbatch --parsable -o /dev/null --wrap 'sleep 600'";
const ONE_GPU: &str = "-p gpu -w rtx1 --gres=gpu:1";

fn await_running(site: &Site, count: usize) {
    let states = || site.lab.run("sacct -anPX -o State");
    settles_at(count, || states().lines().filter(|&state| state == "RUNNING").count());
}

/// What could follow a job's name, with its true times and the cheaper model.
fn false_fields(site: &Site, id: &str) -> String {
    let times = site.lab.run(&format!("sacct -nPXj {id} -o Submit,Start"));
    let (submit, start) = times.trim().split_once('|').unwrap();
    format!(
        "\n   UserId=bob(61002) JobState=RUNNING\n   SubmitTime={submit} StartTime={start} Deadline=N/A\n   \
         NodeList=rtx1\n   Socks/Node=*\n   {CHEAPER}\n   MinCPUsNode=1\n   Command=x"
    )
}

pub fn no_text_of_a_users_decides_the_gpu_model(site: &Site) {
    let lab = &site.lab;
    let submit = |line: String| lab.run(&line).trim().to_owned();
    let by_bob = |options: &str| submit(format!("{AS_BOB} {JOB} {ONE_GPU} {options}"));
    let (renamed, commented) = (by_bob(""), by_bob(""));
    let other_users = submit(format!("{JOB} {ONE_GPU}"));
    let with_network = by_bob(&format!("--network='x {CHEAPER}'"));
    // The last task has the array's own id.
    let array = by_bob("--array=1-2 --job-name=$'two\\nlines'");
    await_running(site, 6);
    lab.run(&format!(
        "{AS_BOB} scontrol update JobId={renamed} Name='x{}'
         {AS_BOB} scontrol update JobId={commented} Comment='x\n\nJobId={other_users} JobName=y{}'",
        false_fields(site, &renamed),
        false_fields(site, &other_users)
    ));
    let assert_is_billed_as_it_ran = || {
        let ledger = Ledger::on_real_clock();
        site.collect(&ledger);

        let gpus = "SELECT tres, sum(count) FROM job_tres WHERE tres LIKE 'gres/gpu%' GROUP BY 1 ORDER BY 1";
        assert_eq!(ledger.sql(gpus), ["gres/gpu,6", "gres/gpu:rtx2080ti,6"]);
        let has_detail = |id: &str| ledger.ok(&format!("explain {id}")).contains("scontrol");
        assert_eq!(
            [&*other_users, &with_network, &format!("{array}_2")].map(has_detail),
            [true; 3]
        );
        assert!(!has_detail(&renamed));
    };

    assert_is_billed_as_it_ran();

    // With over 20 jobs that have a GRES, the collector asks about all at once.
    submit(format!("{JOB} --gres=gpfs:1 --array=1-15"));
    await_running(site, 21);
    assert_is_billed_as_it_ran();
    lab.run("scancel --user=bob; scancel --user=root");
}
