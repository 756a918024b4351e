//! Random histories of jobs, late jobs, prices, corrections, undos and closings, on two clusters.

mod model;

use fastrand::Rng;
use jiff::Timestamp;
use model::{Amounts, Decision, Job, MONTH_STARTS_H, Model, Price, month_name};

use super::id_in;
use crate::support::{Ledger, Ran};

const CLUSTERS: [&str; 2] = ["east", "west"];
const ACCOUNTS: [&str; 3] = ["biology", "optics", "physics"];
const PARTITIONS: [&str; 2] = ["main", "big"];
const MONTHS: usize = 4;
const STEPS: usize = 24;
const NEW_YEAR_S: i64 = 1_735_689_600;

struct History {
    random: Rng,
    ledger: Ledger,
    model: Model,
    /// Each closed month's lines, as they were at its close.
    billed: Vec<Vec<String>>,
}

impl History {
    fn pick(&mut self, names: &[&'static str]) -> &'static str {
        names[self.random.usize(..names.len())]
    }

    fn pick_at_times(&mut self, names: &[&'static str]) -> Option<&'static str> {
        Some(self.pick(names)).filter(|_| self.random.usize(..3) == 0)
    }

    /// They are of any month, closed ones too, and often cross its end.
    fn import_jobs(&mut self) {
        let mut dump = "JobID|Cluster|Account|Partition|Start|End|State|AllocTRES\n".to_owned();
        for cluster in CLUSTERS {
            let start_h = MONTH_STARTS_H[self.random.usize(1..=MONTHS)] - self.random.i64(1..60);
            let job = Job {
                cluster,
                account: self.pick(&ACCOUNTS),
                partition: self.pick(&PARTITIONS),
                cpus: self.random.i64(1..9),
                start_h,
                end_h: (start_h + self.random.i64(1..90)).min(MONTH_STARTS_H[MONTHS]),
            };
            let [start, end] = [job.start_h, job.end_h].map(|hour| {
                Timestamp::from_second(NEW_YEAR_S + hour * 3600).unwrap().strftime("%FT%T")
            });
            let (id, Job { account, partition, cpus, .. }) = (self.model.jobs.len() + 1, &job);
            dump += &format!(
                "{id}|{cluster}|{account}|{partition}|{start}|{end}|COMPLETED|cpu={cpus}\n"
            );
            self.model.jobs.push(job);
        }
        self.ledger.pipe("import -", dump).succeeded();
    }

    fn decide(&mut self, line: &str, decision: Decision) {
        let id = id_in(&self.ledger.ok(&format!("{line} --reason r")));
        self.model.decisions.push((id, decision));
    }

    fn set_price(&mut self) {
        let price = Price {
            cents: self.random.i64(0..100),
            account: self.pick_at_times(&ACCOUNTS),
            partition: self.pick_at_times(&PARTITIONS),
            cluster: self.pick_at_times(&CLUSTERS),
            from_month: self.random.usize(..MONTHS).saturating_sub(1),
        };
        let mut line = format!(
            "rate set cpu=0.{:02} --new --from {}",
            price.cents,
            month_name(price.from_month)
        );
        for (option, name) in
            [("account", price.account), ("partition", price.partition), ("cluster", price.cluster)]
        {
            line.extend(name.map(|name| format!(" --{option} {name}")));
        }
        self.decide(&line, Decision::Price(price));
    }

    fn correct_a_job(&mut self) {
        let job = self.random.usize(..self.model.jobs.len());
        if self.random.bool() && !self.model.is_refunded(job) {
            return self.decide(&format!("correct refund {}", job + 1), Decision::Refund { job });
        }
        let account = self.pick(&ACCOUNTS);
        let line = format!("correct job {} --set account={account} --new", job + 1);
        self.decide(&line, Decision::Move { job, account });
    }

    fn undo(&mut self) {
        if let Some(at) = self.random.choice(0..self.model.decisions.len()) {
            let (id, _) = self.model.decisions.remove(at);
            self.ledger.ok(&format!("correct undo {id} --reason r"));
        }
    }

    fn close_a_month(&mut self) {
        let month = self.billed.len();
        let waiver = "--waive stale,unpriced,no-prices --reason r";
        self.ledger.ok(&format!("close {} {waiver}", month_name(month)));
        self.billed.push(self.lines(month, "ledger"));
    }

    fn step(&mut self) {
        match self.random.usize(..12) {
            0..2 => self.import_jobs(),
            2..5 => self.set_price(),
            5..8 => self.correct_a_job(),
            8..10 => self.undo(),
            _ if self.billed.len() < MONTHS => self.close_a_month(),
            _ => {}
        }
    }

    /// With their header.
    fn lines(&self, month: usize, folder: &str) -> Vec<String> {
        let line = format!("--data {folder} statement {} --jobs --format csv", month_name(month));
        self.ledger.ok(&line).lines().map(String::from).collect()
    }

    /// May has no usage, and settles April.
    fn statements(&self, folder: &str) -> Vec<Vec<String>> {
        (0..=MONTHS).map(|month| self.lines(month, folder)).collect()
    }
}

fn sum_of(statements: &[Vec<String>]) -> Amounts {
    let mut amounts = Amounts::new();
    for (header, lines) in statements.iter().filter_map(|lines| lines.split_first()) {
        for line in lines {
            let cell =
                |name| header.split(',').zip(line.split(',')).find(|it| it.0 == name).unwrap().1;
            let millionths: i64 = cell("amount").replace('.', "").parse().unwrap();
            assert_eq!(millionths % 10_000, 0, "{line}");
            let key = (cell("cluster").into(), cell("account").into(), cell("usage_month").into());
            *amounts.entry(key).or_default() += millionths / 10_000;
        }
    }
    amounts.retain(|_, cents| *cents != 0);
    amounts
}

fn check(seed: u64) {
    let (random, ledger) = (Rng::with_seed(seed), Ledger::new());
    let mut history = History { random, ledger, model: Model::default(), billed: Vec::new() };
    history.import_jobs();
    history.set_price();
    for step in 0..STEPS {
        history.step();
        // A copy may be brought up to date, too.
        if step == STEPS / 2 {
            history.ledger.ok("--data imported import ledger");
            history.ledger.ok("backup backed-up");
        }
    }
    let statements = history.statements("ledger");

    assert_eq!(
        statements[..history.billed.len()],
        history.billed,
        "seed {seed}: a closed month moved"
    );
    assert_eq!(
        sum_of(&statements),
        history.model.amounts(),
        "seed {seed}: the sum is not what is due"
    );

    let mut import = history.ledger.command("--data imported import ledger");
    Ran::from(import.env("TZ", "Asia/Tokyo").output().unwrap()).succeeded();
    history.ledger.ok("backup backed-up");
    history.ledger.ok("replay --into replayed");
    for copy in ["imported", "backed-up", "replayed"] {
        assert_eq!(history.statements(copy), statements, "seed {seed}: the {copy} copy differs");
    }
}

#[test]
fn closed_months_stand_all_lines_add_up_to_what_is_due_and_every_copy_agrees() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("SLEDGER_SEED", 0);

    (first..first + setting("SLEDGER_SEEDS", 3)).for_each(check);
}
