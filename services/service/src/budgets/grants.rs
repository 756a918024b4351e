//! Making grants, and replacing their terms.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_api::requests::{GrantsMade, MakeGrants};
use sledger_api::{Error, Warning};
use sledger_billing::NameKind;
use sledger_billing::budget::{BadGrant, Draft, Grant, Unit};
use sledger_events::{Action, GrantTerms, SetGrants};
use sledger_ledger::Writer;
use sledger_normalizer::Corrections;
use sledger_reports::budgets::describe_one;

use crate::call::Call;
use crate::clusters;
use crate::corrections::decision::decide;
use crate::corrections::names::Names;
use crate::failure::refuse_faults;

/// Every command that records a correction reads all the earlier ones.
const MOST_GRANTS: usize = 50_000;

type Faults = Vec<(u64, Error)>;

pub fn make(request: &MakeGrants, call: &Call<'_>) -> Result<GrantsMade> {
    ensure!(
        (1..=MOST_GRANTS).contains(&request.grants.len()),
        Error::invalid("grants", format!("give from 1 to {MOST_GRANTS} at once"))
    );
    let writer = call.write()?;
    let (known_clusters, in_force) = (writer.query().clusters()?, writer.query().grants()?);
    let (mut register, mut faults) = (Register::of(&in_force), unknown_names(request, &writer)?);
    let (mut grants, mut already_granted) = (Vec::new(), 0);
    for (line, draft) in &request.grants {
        let timezone =
            clusters::timezone(&known_clusters, draft.cluster.as_ref(), call.clock.zone());
        // The same command twice is a second grant. The same row twice is not.
        let may_number = request.file.is_none() && draft.name.is_none() && !request.replaces;
        let entered = draft.terms(&timezone).map_err(refusal).and_then(|mut terms| {
            if may_number {
                terms.name = register.free_name(&terms);
            }
            register.enter(terms, *line, request)
        });
        match entered {
            Ok(Some(terms)) => grants.push(terms),
            Ok(None) => already_granted += 1,
            Err(fault) => faults.push((*line, fault)),
        }
    }
    refuse_faults(request.file.as_deref(), faults)?;
    // A term that is left out is dropped, which is easy to miss.
    if let [GrantTerms { replaces: Some(id), .. }] = &grants[..] {
        let former = in_force.iter().filter(|it| it.id == *id).map(|it| describe_one(&it.terms));
        former.for_each(|former| call.warn(Warning::TermsReplaced { former }));
    }
    let action =
        Some(SetGrants { grants }).filter(|set| !set.grants.is_empty()).map(Action::SetGrants);
    let decision =
        action.map(|action| decide(vec![(None, action)], &request.signature, writer, call));
    Ok(GrantsMade { decision: decision.transpose()?, already_granted })
}

pub(super) fn refusal(fault: BadGrant) -> Error {
    if fault == BadGrant::EmptyPeriod { Error::EmptyPeriod } else { Error::wrong_usage(fault) }
}

fn unknown_names(request: &MakeGrants, writer: &Writer) -> Result<Faults> {
    type NameIn = fn(&Draft) -> Option<String>;
    let kinds: [(NameKind, NameIn); _] = [
        (NameKind::Account, |it| Some(it.account.to_string())),
        (NameKind::Tres, |it| (it.unit != Unit::Cost).then(|| it.unit.to_string())),
        (NameKind::User, |it| it.user.as_deref().map(String::from)),
        (NameKind::Partition, |it| it.partition.clone()),
        (NameKind::Qos, |it| it.qos.as_deref().map(str::to_lowercase)),
    ];
    let mut faults = Faults::new();
    for (cluster, drafts) in request.grants.iter().into_group_map_by(|(_, it)| &it.cluster) {
        if let Err(unknown) = clusters::checked(writer.query(), cluster) {
            let unknown: Error = unknown.downcast()?;
            faults.extend(drafts.iter().map(|(line, _)| (*line, unknown.clone())));
            continue;
        }
        for (kind, name_in) in kinds.iter().filter(|_| !request.allows_new_names) {
            let named =
                drafts.iter().filter_map(|(line, it)| Some((*line, name_in(it)?))).collect_vec();
            if !named.is_empty() {
                let named = named.iter().map(|(line, name)| (*line, name.trim()));
                faults.extend(
                    Names::that_may_be_new(writer, cluster.as_ref()).unknown(*kind, named)?,
                );
            }
        }
    }
    Ok(faults)
}

/// The grants by their accounts, units and names, which together tell them apart. An id serves as a name too.
pub(super) struct Register<'a> {
    /// There are several only if accounts or ledgers have been merged.
    in_force: HashMap<[String; 3], Vec<&'a Grant>>,
    /// By the id of the grant that gave.
    transfers: HashMap<&'a str, Vec<&'a GrantTerms>>,
    /// The line of each that has been entered.
    entered: HashMap<[String; 3], u64>,
}

fn key(terms: &GrantTerms) -> [String; 3] {
    [terms.account.clone(), terms.unit.clone(), terms.name.to_lowercase()]
}

impl<'a> Register<'a> {
    pub fn of(grants: &'a [Grant]) -> Self {
        let by_id = |it: &Grant| [it.terms.account.clone(), it.terms.unit.clone(), it.id.clone()];
        let keyed = grants.iter().flat_map(|it| [(key(&it.terms), it), (by_id(it), it)]);
        let given =
            grants.iter().filter_map(|it| Some((it.terms.taken_from.as_deref()?, &it.terms)));
        Self {
            in_force: keyed.unique_by(|(key, it)| (key.clone(), &it.id)).into_group_map(),
            transfers: given.into_group_map(),
            entered: HashMap::new(),
        }
    }

    /// Its own, followed by a number if that is taken.
    pub fn free_name(&self, terms: &GrantTerms) -> String {
        let is_free = |name: &String| {
            !self.in_force.contains_key(&key(&GrantTerms { name: name.clone(), ..terms.clone() }))
        };
        let numbered = (2..).map(|number| format!("{}-{number}", terms.name));
        [terms.name.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }

    /// Gives what is to be recorded, or `None` if that very grant is in force.
    fn enter(
        &mut self,
        terms: GrantTerms,
        line: u64,
        request: &MakeGrants,
    ) -> Result<Option<GrantTerms>, Error> {
        let GrantTerms { account, unit, name, .. } = terms.clone();
        if let Some(first) = self.entered.insert(key(&terms), line) {
            let problem = format!(
                "line {first} also gives {account} a grant of {unit} named {name}. Give each its own name"
            );
            return Err(Error::wrong_usage(problem));
        }
        match self.in_force.get(&key(&terms)).map_or(&[][..], Vec::as_slice) {
            [] if request.replaces && request.file.is_none() => {
                Err(Error::UnknownGrant { account, unit, name: Some(name), only_active: false })
            }
            [] => Ok(Some(terms)),
            namesakes if namesakes.iter().any(|it| it.terms == terms) => Ok(None),
            _ if !request.replaces => Err(Error::GrantExists { account, unit, name }),
            [former] if former.terms.taken_from.is_some() => {
                Err(Error::TransferNotReplaced { name })
            }
            [former] => {
                let transfers =
                    self.transfers.get(former.id.as_str()).map_or(&[][..], Vec::as_slice);
                match (Grant { id: former.id.clone(), terms: terms.clone() }).could_give(transfers)
                {
                    true => Ok(Some(GrantTerms { replaces: Some(former.id.clone()), ..terms })),
                    false => Err(Error::TransferStands { account, name }),
                }
            }
            several => Err(Error::AmbiguousGrant {
                account,
                unit,
                candidates: several.iter().map(|it| it.id.clone()).collect(),
            }),
        }
    }
}

/// Undoing a grant must not quietly take a later decision with it.
pub fn check_unused(id: &str, corrections: &Corrections) -> Result<()> {
    for issued in corrections.in_force() {
        let Action::SetGrants(SetGrants { grants }) = &issued.correction.action else { continue };
        let mut referred =
            grants.iter().flat_map(|terms| terms.replaces.iter().chain(&terms.taken_from));
        if referred.any(|grant| Grant::is_made_by(grant, id)) {
            bail!(Error::GrantInUse { id: id.into(), by: issued.id.clone() });
        }
    }
    Ok(())
}
