//! `queries/statement.sql` chooses prices, rounds and settles as the rules of `sledger_billing` do.

mod inputs;
mod model;
mod reach;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use inputs::{ACCOUNTS, Holding, Random, dumps};
use itertools::Itertools;
use model::{Item, Line, Model, Priced, Rate};
use sledger_api::requests::SetPrices;
use sledger_billing::{Code, Money, StatementTable};
use sledger_collector::saved::ReadOptions;

use crate::requests::*;
use crate::support::{EVENTS, Ledger};

/// About one seed in sixty reaches every case, so other inputs may need another.
const SEED: u64 = 47;
const RUNS: u32 = 300;
const PRICES_FOR_JOBS: usize = 18;
const PRICES_FOR_IDLE_TIME: usize = 8;

/// Idle time is counted only as far as a cluster's records go. This job uses nothing.
const IN_AUGUST: &str = "JobID|Account|Start|End|State|AllocTRES\n\
    9999|arts|2025-08-01T00:00:00|2025-08-01T00:00:00|COMPLETED|cpu=1\n";

/// A ledger and its model, which are changed together.
struct Pair {
    random: Random,
    ledger: Ledger,
    model: Model,
    /// As of the last `work_out`.
    now_known: Vec<Line>,
}

impl Pair {
    fn new(seed: u64) -> Self {
        let mut random = Random(Rng::with_seed(seed));
        let mut holdings = (1..=RUNS).map(|id| random.run(id)).collect_vec();
        holdings.extend(random.reservations());
        let requests = (0..PRICES_FOR_JOBS + PRICES_FOR_IDLE_TIME)
            .map(|number| random.prices(number >= PRICES_FOR_JOBS));
        let requests = requests.collect_vec();

        let mut pair =
            Self { random, ledger: Ledger::new(), model: Model::default(), now_known: Vec::new() };
        pair.import(holdings);
        for request in requests {
            pair.set_price(request);
        }
        for (factor, qos, account, cluster, from) in [
            ("0.5", Some("low"), None, None, "2025-01-01"),
            ("0.333333333", Some("low"), None, None, "2025-03-20"),
            ("1.25", None, Some("biology"), None, "2025-03-10"),
            ("1.1", None, Some("biology"), Some(pair.model.holdings[0].cluster.name), "2025-01-01"),
        ] {
            let (qos, account, cluster) =
                (qos.map(parsed), account.map(parsed), cluster.map(parsed));
            pair.set_price(SetPrices {
                qos,
                account,
                cluster,
                from: parsed(from),
                ..prices(&format!("factor={factor}"))
            });
        }
        pair.refund(&(1..=10).map(|id| id.to_string()).collect_vec());
        pair.work_out();
        pair
    }

    /// The first import has the clusters' trees and sizes too.
    fn import(&mut self, holdings: Vec<Holding>) {
        for cluster in holdings.iter().map(|it| it.cluster).unique_by(|it| it.name) {
            let mut texts = dumps(cluster, &holdings);
            if self.model.holdings.is_empty() {
                let size = format!(
                    "{EVENTS}{}||2025-01-01T00:00:00|Unknown||Registered|cpu=9000,gres/gpu=900,gres/gpu:a100=900\n",
                    cluster.name
                );
                texts.extend([cluster.associations(), size, IN_AUGUST.into()]);
            }
            let files = texts
                .iter()
                .zip(0..)
                .map(|(text, number)| self.ledger.write(&format!("input{number}"), text));
            let options = ReadOptions {
                cluster: some(cluster.name),
                valid_from: some("2025-01-01"),
                ..read_in(cluster.zone)
            };
            let imported = self.ledger.import_paths(files, options).answer();
            assert!(imported.iter().all(|it| it.counts.rejected == 0), "{imported:?}");
        }
        self.model.holdings.extend(holdings);
    }

    fn set_price(&mut self, request: SetPrices) -> String {
        let id = self.ledger.set_price(request.clone());
        self.model.rates.push(Rate::new(id.clone(), request));
        id
    }

    fn run(&mut self, job: &str) -> &mut Holding {
        self.model.holdings.iter_mut().find(|it| it.job() == job).unwrap()
    }

    /// Gives the correction's id. Jobs of several clusters have one each, and this is the first.
    fn refund(&mut self, jobs: &[String]) -> String {
        jobs.iter().for_each(|job| self.run(job).is_refunded = true);
        let decision = self.ledger.ok(&refund(&jobs.iter().map(String::as_str).collect_vec()));
        decision.corrections[0].id.clone().unwrap()
    }

    fn work_out(&mut self) {
        self.now_known = self.model.now_known();
    }

    /// A line of March that charges a job which has not been refunded.
    fn pick_a_line(&mut self) -> Line {
        let refunded: BTreeSet<_> =
            self.model.holdings.iter().filter(|it| it.is_refunded).map(Holding::job).collect();
        let lines = self.now_known.iter().filter(|line| {
            line.kind == "usage"
                && line.item.usage_month == parsed("2025-03")
                && !refunded.contains(&line.item.job)
        });
        self.random.pick(&lines.collect_vec()).clone()
    }

    /// Refunds a job, moves one, takes in late ones, sets a price and undoes one. Then checks the
    /// statement that settles it all, and gives the refunded job with the refund's id.
    fn change_and_check(&mut self, month: &str) -> (String, String) {
        let refunded = self.pick_a_line().item.job;
        let refund_id = self.refund(std::slice::from_ref(&refunded));

        let Item { cluster, job: moved, account: former, .. } = self.pick_a_line().item;
        let account =
            self.random.pick(&ACCOUNTS.into_iter().filter(|&it| it != former).collect_vec());
        self.ledger.ok(&move_job(&moved, account));
        self.run(&moved).account = account;

        let ids = self.model.holdings.iter().filter_map(|it| it.job().parse::<u32>().ok());
        let first_late = ids.max().unwrap() + 1;
        let late = (first_late..).map(|id| self.random.run(id));
        let late = late.filter(|run| run.cluster.name == cluster).take(10).collect_vec();
        let late_jobs = late.iter().map(Holding::job).collect_vec();
        self.import(late);

        let undone = self.pick_a_line().priced.unwrap().rate;
        self.ledger.ok(&undo(&undone));
        self.model.rates.retain(|rate| rate.id != undone);

        let request = SetPrices {
            from: parsed("2025-03-25"),
            to: None,
            account: some("biology"),
            ..self.random.prices(false)
        };
        let new_price = self.set_price(request);

        let repriced = |lines: &[Line], rate: &str| {
            let with_it = lines.iter().filter(|line| line.priced.as_ref().unwrap().rate == rate);
            with_it.map(|line| line.item.clone()).collect::<BTreeSet<_>>()
        };
        let of_undone = repriced(&self.now_known, &undone);
        self.work_out();
        let (of_new, lines) = (repriced(&self.now_known, &new_price), self.check(month));

        let has = |kinds: &[&str], is_meant: &dyn Fn(&Item) -> bool| {
            lines.iter().any(|line| kinds.contains(&&*line.kind) && is_meant(&line.item))
        };
        assert!(has(&["credit"], &|item| item.job == refunded), "the refund changed nothing");
        assert!(
            has(&["credit"], &|item| item.job == moved && item.account == former),
            "the move took nothing"
        );
        assert!(
            has(&["late charge"], &|item| item.job == moved && item.account == account),
            "the move brought nothing"
        );
        assert!(has(&["late charge"], &|item| late_jobs.contains(&item.job)), "no job was late");
        for (items, change) in [(of_undone, "undo"), (of_new, "new price")] {
            assert!(
                has(&["credit", "late charge"], &|item| items.contains(item)),
                "the {change} changed nothing"
            );
        }
        (refunded, refund_id)
    }

    /// Gives the statement's lines, which must be the model's and no others.
    #[track_caller]
    fn check(&self, month: &str) -> Vec<Line> {
        let expected = self.model.statement(parsed(month), &self.now_known);
        let found = self.ledger.cells(&statement(month, StatementTable::Jobs));
        let mut surplus = BTreeMap::<Line, i32>::new();
        for (line, count) in found
            .iter()
            .map(|row| (line_of(row), 1))
            .chain(expected.iter().map(|line| (line.clone(), -1)))
        {
            *surplus.entry(line).or_default() += count;
        }
        surplus.retain(|_, count| *count != 0);
        let first =
            surplus.iter().take(10).map(|(line, count)| format!("{count:+} {line:?}")).join("\n");
        assert!(
            surplus.is_empty(),
            "{month}: {} lines are only in SQL (+) or only by the rules (-):\n{first}",
            surplus.len()
        );
        expected
    }

    fn close(&mut self, month: &str) {
        self.ledger.ok(&close_waiving(month, &[Code::Unpriced, Code::UnknownUsage]));
        let lines = self.model.statement(parsed(month), &self.now_known);
        self.model.billed.insert(parsed(month), lines);
    }
}

fn line_of(row: &BTreeMap<String, String>) -> Line {
    let digits = |name: &str| row[name].replace('.', "").parse().unwrap();
    let [cluster, account, job, reservation, tres, kind, rate] =
        ["cluster", "account", "job", "reservation", "tres", "kind", "rate"]
            .map(|name| row[name].clone());
    Line {
        item: Item {
            cluster,
            usage_month: parsed(&row["usage_month"]),
            account,
            job,
            reservation,
            tres,
        },
        kind,
        priced: (!rate.is_empty()).then(|| Priced {
            rate,
            billionths: digits("price"),
            used: digits("tres_seconds"),
        }),
        amount: Money::from_millionths(digits("amount")),
    }
}

#[test]
fn each_line_and_each_settlement_is_what_the_pure_rules_give() {
    let mut pair = Pair::new(SEED);
    assert_eq!(reach::missed(&pair.model, &pair.now_known), [""; 0], "the inputs miss some cases");
    pair.check("2025-03");
    pair.check("2025-04");

    pair.close("2025-03");
    let (job, refund_id) = pair.change_and_check("2025-04");
    pair.check("2025-03");
    assert_eq!(pair.check("2025-05"), [], "only the next month settles");

    pair.close("2025-04");
    pair.ledger.ok(&undo(&refund_id));
    pair.run(&job).is_refunded = false;
    pair.change_and_check("2025-05");
    pair.check("2025-04");

    let standings = pair.model.standings(parsed("2025-05"), &pair.now_known);
    let cases = standings.iter().map(|(item, standing)| {
        (
            item.usage_month.to_string(),
            standing.settled != Money::ZERO,
            standing.settlement().is_some(),
        )
    });
    let cases: BTreeSet<_> = cases.collect();
    for (month, was_settled, is_settled_now) in [
        ("2025-03", true, true),
        ("2025-03", true, false),
        ("2025-03", false, true),
        ("2025-04", false, true),
    ] {
        assert!(cases.contains(&(month.into(), was_settled, is_settled_now)), "{cases:?}");
    }
}
