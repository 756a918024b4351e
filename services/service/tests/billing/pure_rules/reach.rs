//! Which cases the random inputs reach. A case that they miss could be wrong in SQL unnoticed.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_billing::prices::{Offer, Usage, choose};

use super::inputs::half_millionth_price;
use super::model::{Line, Model};

/// In the order in which they decide.
const TIE_BREAKERS: [&str; 8] =
    ["TRES type", "reservation", "account", "QOS", "partition", "cluster", "first day", "age"];

/// By each of `TIE_BREAKERS`. It only sorts cases, and gives no expected value.
fn rank(offer: &Offer<'_>, usage: &Usage<'_>) -> [i64; 8] {
    let Offer { rate, price, cluster, sequence, .. } = *offer;
    let depth = usage.accounts.iter().position(|&it| rate.account.as_deref() == Some(it));
    [
        (price.tres == usage.tres).into(),
        rate.reservation.as_ref().is_some_and(|name| name != "all").into(),
        depth.map_or(0, |depth| depth as i64 + 1),
        rate.qos.is_some().into(),
        rate.partition.is_some().into(),
        cluster.is_some().into(),
        rate.valid_from.replace('-', "").parse().unwrap(),
        sequence.into(),
    ]
}

/// A tie-breaker is reached where another price would win if it came after the next one, or, for
/// the last, if it were reversed. So the inputs tell apart their order too.
fn tie_breakers_of(offers: &[Offer<'_>], usage: &Usage<'_>) -> Vec<&'static str> {
    let applicable = offers.iter().filter(|&&offer| choose(&[offer], usage).is_some());
    let ranks = applicable.map(|offer| rank(offer, usage)).collect_vec();
    let winner = ranks.iter().max();
    let decides = |&at: &usize| {
        let otherwise = ranks.iter().max_by_key(|&&(mut rank)| {
            match at + 1 < rank.len() {
                true => rank.swap(at, at + 1),
                false => rank[at] = -rank[at],
            }
            rank
        });
        otherwise != winner
    };
    let mut reached =
        (0..TIE_BREAKERS.len()).filter(decides).map(|at| TIE_BREAKERS[at]).collect_vec();
    // Without depths, a price of a farther account would win.
    let flat = ranks.iter().max_by_key(|&&(mut rank)| {
        rank[2] = rank[2].min(1);
        rank
    });
    reached.extend((flat != winner).then_some("nearer account"));
    reached
}

/// What the inputs should reach, and do not.
pub fn missed(model: &Model, lines: &[Line]) -> Vec<String> {
    let (offers, mut reached) = (model.offers(), BTreeSet::<String>::new());
    for holding in &model.holdings {
        holding.each_usage(|usage, kind, _| {
            reached.extend(tie_breakers_of(&offers, usage).into_iter().map(String::from));
            let has_some_price = offers.iter().any(|offer| offer.price.tres == usage.tres);
            if has_some_price && choose(&offers, usage).is_none() {
                reached.insert(format!("{kind} with no price"));
            }
        });
    }
    for Line { item, kind, priced, .. } in lines {
        let (priced, half) =
            (priced.as_ref().unwrap(), i128::from(half_millionth_price(&item.tres)));
        reached.insert(format!("{kind} of {}", item.tres));
        if (i128::from(priced.used) * i128::from(priced.billionths)).abs() % (2 * half) == half {
            reached.insert(format!("a half in {kind} of {}", item.tres));
        }
    }
    let items = lines.iter().filter(|line| line.kind == "usage").map(|line| &line.item);
    if items.sorted().tuple_windows().any(|(one, next)| one == next) {
        reached.insert("a change of price during a run".into());
    }

    let others = [
        "nearer account",
        "usage with no price",
        "reservation with no price",
        "a change of price during a run",
        "reservation of cpu",
        "refund of cpu",
        "usage of gres/gpu",
        "usage of gres/gpu:a100",
        "usage of gres/gpu:t4",
        "a half in usage of cpu",
        "a half in usage of mem",
        "a half in usage of bb/datawarp",
        "a half in usage of energy",
        "a half in suspended of cpu",
    ];
    let wanted = TIE_BREAKERS.into_iter().chain(others).map(String::from);
    wanted.filter(|case| !reached.contains(case)).collect()
}
