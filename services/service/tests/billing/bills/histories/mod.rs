//! Random histories of jobs, late jobs, prices, corrections, undos and closings, on two clusters.

mod model;

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use model::{Amounts, Decision, Job, MONTH_STARTS_H, Model, Price, month_name};
use sledger_api::requests::SetPrices;
use sledger_billing::{Code, StatementTable};
use sledger_collector::saved::ReadOptions;
use sledger_service::local::copies::replay_into;

use crate::requests::*;
use crate::support::Ledger;

const CLUSTERS: [&str; 2] = ["east", "west"];
const ACCOUNTS: [&str; 3] = ["biology", "optics", "physics"];
const PARTITIONS: [&str; 2] = ["main", "big"];
const MONTHS: usize = 4;
const STEPS: usize = 24;
const NEW_YEAR_S: i64 = 1_735_689_600;

type Lines = Vec<BTreeMap<String, String>>;

struct History {
    random: Rng,
    ledger: Ledger,
    model: Model,
    /// Each closed month's lines, as they were at its close.
    billed: Vec<Lines>,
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
        self.ledger.import_as(&dump, ReadOptions::default());
    }

    fn set_price(&mut self) {
        let price = Price {
            cents: self.random.i64(0..100),
            account: self.pick_at_times(&ACCOUNTS),
            partition: self.pick_at_times(&PARTITIONS),
            cluster: self.pick_at_times(&CLUSTERS),
            from_month: self.random.usize(..MONTHS).saturating_sub(1),
        };
        let id = self.ledger.set_price(SetPrices {
            from: parsed(&format!("{}-01", month_name(price.from_month))),
            account: price.account.map(parsed),
            partition: price.partition.map(parsed),
            cluster: price.cluster.map(parsed),
            allows_new_names: true,
            ..prices(&format!("cpu=0.{:02}", price.cents))
        });
        self.model.decisions.push((id, Decision::Price(price)));
    }

    fn correct_a_job(&mut self) {
        let job = self.random.usize(..self.model.jobs.len());
        let job_id = (job + 1).to_string();
        let (answer, decision) = if self.random.bool() && !self.model.is_refunded(job) {
            (self.ledger.ok(&refund(&[&job_id])), Decision::Refund { job })
        } else {
            let account = self.pick(&ACCOUNTS);
            (self.ledger.ok(&move_job(&job_id, account)), Decision::Move { job, account })
        };
        self.model.decisions.push((id(&answer), decision));
    }

    fn undo(&mut self) {
        if let Some(at) = self.random.choice(0..self.model.decisions.len()) {
            let (id, _) = self.model.decisions.remove(at);
            self.ledger.ok(&undo(&id));
        }
    }

    fn close_a_month(&mut self) {
        let month = self.billed.len();
        let waived = [Code::Stale, Code::Unpriced, Code::NoPrices];
        self.ledger.ok(&close_waiving(&month_name(month), &waived));
        self.billed.push(lines(&self.ledger, month));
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
}

fn lines(ledger: &Ledger, month: usize) -> Lines {
    ledger.cells(&statement(&month_name(month), StatementTable::Jobs))
}

/// May has no usage, and settles April.
fn statements_of(ledger: &Ledger) -> Vec<Lines> {
    (0..=MONTHS).map(|month| lines(ledger, month)).collect()
}

fn sum_of(statements: &[Lines]) -> Amounts {
    let mut amounts = Amounts::new();
    for line in statements.iter().flatten() {
        let cell = |name| line[name].as_str();
        let millionths: i64 = cell("amount").replace('.', "").parse().unwrap();
        assert_eq!(millionths % 10_000, 0, "{line:?}");
        let key = (cell("cluster").into(), cell("account").into(), cell("usage_month").into());
        *amounts.entry(key).or_default() += millionths / 10_000;
    }
    amounts.retain(|_, cents| *cents != 0);
    amounts
}

fn check(seed: u64) {
    let (random, ledger) = (Rng::with_seed(seed), Ledger::new());
    let mut history = History { random, ledger, model: Model::default(), billed: Vec::new() };
    let [imported, backed_up, replayed] = [(); 3].map(|()| Ledger::new());
    history.import_jobs();
    history.set_price();
    for step in 0..STEPS {
        history.step();
        // A copy may be brought up to date, too.
        if step == STEPS / 2 {
            imported.import_ledger(&history.ledger);
            history.ledger.back_up(&backed_up);
        }
    }
    let statements = statements_of(&history.ledger);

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

    imported.in_zone("Asia/Tokyo").import_ledger(&history.ledger);
    history.ledger.back_up(&backed_up);
    history.ledger.call(|call| replay_into(&replayed.path("ledger"), None, call)).answer();
    for (name, copy) in [("imported", imported), ("backed-up", backed_up), ("replayed", replayed)] {
        assert_eq!(statements_of(&copy), statements, "seed {seed}: the {name} copy differs");
    }
}

#[test]
fn closed_months_stand_all_lines_add_up_to_what_is_due_and_every_copy_agrees() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("SLEDGER_SEED", 0);

    (first..first + setting("SLEDGER_SEEDS", 1)).for_each(check);
}
