use std::thread::sleep;
use std::time::Duration;

use crate::daemon::{Daemon, settles_at};
use crate::lab::{Lab, NEWEST, OLDEST};
use crate::pipeline::Host;
use crate::support::{Ran, assert_has};

const SAFE: &str = "AccountingStorageEnforce=associations,limits,qos,safe";
const PERIOD: &str = "--from now-1hours --to now+1days --reason r";
/// It needs room for 32 CPU-minutes, and uses 8.
const WIDE_JOB: &str = "-N2 -n32 -t1 --wrap 'sleep 15'";

struct Site {
    lab: Lab,
    host: Host,
}

impl Site {
    fn submit(&self, options: &str) -> String {
        let sbatch = format!("sbatch --parsable -A physics {options}");
        self.lab
            .run(&format!("setpriv --reuid=bob --regid=bob --init-groups {sbatch}"))
            .trim()
            .into()
    }

    /// Its state, and why it waits if it does.
    fn awaits(&self, job: &str, state: &str) {
        settles_at(state, || {
            self.lab
                .run(&format!("squeue -h -t all -j {job} -o '%t %r'"))
                .replace(" None", "")
                .trim()
                .to_owned()
        });
    }

    /// One of sshare's lists for physics, of which this takes the CPU-minutes.
    fn minutes(&self, column: &str) -> Option<f64> {
        let list = self.lab.run(&format!("sshare -nP -A physics -o {column} | head -1"));
        list.trim().strip_prefix("cpu=")?.split(',').next()?.parse().ok()
    }

    /// Each association's limits, but for those that have none.
    fn limits(&self) -> String {
        self.lab.run("sshare -anP -o Account,User,GrpTRESMins | grep = | tr -d ' ' | sort | xargs")
    }

    /// Waits until the limit is the counter plus the balance, once the ledger has seen `job` end.
    fn awaits_limit_after(&self, job: &str) {
        settles_at("COMPLETED\n", || self.host.ok(&format!("sacct -anPX -j {job} -o State")));
        settles_at(true, || {
            let row = self.host.ok("budget list --account physics --periods active --format csv");
            let hours: f64 =
                row.lines().nth(1).unwrap().split(',').nth(6).unwrap().parse().unwrap();
            (self.minutes("GrpTRESMins").unwrap()
                - self.minutes("GrpTRESRaw").unwrap()
                - hours * 60.0)
                .abs()
                < 1.5
        });
    }

    fn restart_controller_with(&self, setting: &str) {
        let key = setting.split('=').next().unwrap();
        self.lab.run(&format!(
            "pkill -x slurmctld; while pgrep -x -r D,R,S slurmctld; do sleep 0.2; done
             sed -i 's/^{key}=.*/{setting}/' $SLURM_CONF; slurmctld; until sshare; do sleep 0.2; done"
        ));
    }

    fn enforce(&self, options: &str) -> Ran {
        self.host.sledger(&format!("budget enforce {options}")).output().unwrap().into()
    }
}

fn enforces_a_budget(release: &str) {
    const WAITING: &str = "PD AssocGrpCPUMinutesLimit";
    let site = Site { lab: Lab::new(), host: Host::new("", "") };
    let Site { lab, host } = &site;
    lab.up(release, &[SAFE, "PriorityDecayHalfLife=0", "PriorityUsageResetPeriod=NONE"]);
    lab.run(
        "sacctmgr -i modify account biology set Fairshare=parent GrpTRESMins=node=900
         sacctmgr -i modify account teaching set GrpTRESMins=cpu=77
         sacctmgr -i add user carol Account=biology Partition=gpu",
    );
    let made = host.ledger.run("token enforcer --role operator");
    let token = made.err.split_whitespace().find(|word| word.starts_with("sledger_")).unwrap();
    host.ledger.write(
        "sledger.toml",
        lab.collect_table().replace("= 3\n", "= 5\n").replace("= 10\n", "= 300\n")
            + "[server]\ncollect = true\n"
            + &made.out,
    );
    let mut server = host.serve();
    settles_at(true, || site.enforce("").status == 0);
    host.ok("rate set billing=0.5 --from 2026-01-01 --reason r");
    for grant in [
        "physics cpu=0.93 --name main",
        "biology cost=10",
        "biology mem=1 --user carol",
        "teaching cpu=2",
    ] {
        host.ok(&format!("budget grant {grant} {PERIOD}"));
    }

    let before = site.limits();
    let shown = site.enforce("");
    assert_has(&shown.out, "physics: GrpTRESMins cpu from none to 55");
    assert_has(
        &shown.err,
        "left alone 1 limit that something else has set, such as cpu of teaching",
    );
    assert_eq!(site.limits(), before);
    site.enforce("--apply --overwrite").succeeded();
    // 10 buys 20 billing hours, and a GiB-hour is 1024 x 60 MiB-minutes.
    assert_eq!(
        site.limits(),
        "biology|carol|mem=61440 biology|carol|mem=61440 biology||node=900,billing=1200 physics||cpu=55 teaching||cpu=120\n"
    );

    // As on a controller, against a server elsewhere.
    let mut follow = host.sledger("budget enforce --follow --interval 4");
    follow
        .env("SLEDGER_SERVER", server.url())
        .env("SLEDGER_TOKEN", token)
        .env("SLEDGER_DATA", "none");
    let mut follower = Daemon::start(&mut follow);
    // It holds 20 of the 55 minutes.
    let long = site.submit("-p gpu -t20 --wrap 'until [ -e stop ]; do sleep 1; done'");
    let first = site.submit(WIDE_JOB);
    site.awaits_limit_after(&first);
    let second = site.submit(WIDE_JOB);
    site.awaits(&second, WAITING);
    host.ok(&format!("correct refund {first} --reason r"));
    site.awaits(&second, "CD");
    site.awaits_limit_after(&second);

    let (third, counter) = (site.submit(WIDE_JOB), site.minutes("GrpTRESRaw"));
    site.restart_controller_with("PriorityDecayHalfLife=5");
    settles_at(true, || site.minutes("GrpTRESRaw") < counter);
    site.awaits_limit_after(&second);
    site.awaits(&third, WAITING);
    // Until the next pass, a reset leaves the limit too high by all that the counter had.
    lab.run(&format!("scontrol hold {third}; sacctmgr -i modify account physics set RawUsage=0"));
    settles_at(true, || site.minutes("GrpTRESRaw") < Some(3.0));
    site.awaits_limit_after(&second);
    lab.run(&format!("scontrol release {third}"));
    site.awaits(&third, WAITING);

    host.ok(&format!("budget grant physics cpu=0.1 --name main --replace {PERIOD}"));
    settles_at(Some(0.0), || site.minutes("GrpTRESMins"));
    // The controller looks for jobs to end every 30 s.
    sleep(Duration::from_secs(35));
    site.awaits(&long, "R");
    site.awaits(&third, WAITING);
    host.ok(&format!("budget grant physics cpu=2 --name more {PERIOD}"));
    settles_at(false, || lab.run(&format!("squeue -h -t all -j {third} -o %t")) == "PD\n");
    lab.run(&format!("touch stop; scancel {third}"));
    site.awaits(&long, "CD");

    server.kill();
    follower.awaits("Connection refused");
    follower.stop();
    let enforced = site.limits();
    sleep(Duration::from_secs(2));
    assert_has(&site.enforce("--apply --max-age 1").err, "the ledger is stale");
    site.restart_controller_with("AccountingStorageEnforce=limits");
    assert_has(
        &site.enforce("--apply").err,
        "Set AccountingStorageEnforce=associations,limits,safe in slurm.conf",
    );
    assert_has(&site.enforce("--undo --apply").err, "Slurm kills running jobs");
    assert_eq!(site.limits(), enforced);
    site.restart_controller_with(SAFE);
    site.enforce("--undo --apply").succeeded();
    assert_eq!(site.limits(), before);
    assert_eq!(
        host.ledger.sql(
            "SELECT after_minutes FROM limit_changes WHERE account = 'teaching' ORDER BY sequence"
        ),
        ["120", "77"]
    );
}

#[test]
fn the_oldest_slurm_enforces_a_budget() {
    enforces_a_budget(OLDEST);
}

#[test]
fn the_newest_slurm_enforces_a_budget() {
    enforces_a_budget(NEWEST);
}
