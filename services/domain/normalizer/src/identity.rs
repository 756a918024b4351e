//! What a recorded TRES or GRES is called: ids, hashes and aliases turned into names.

use compact_str::{CompactString, format_compact};
use sledger_slurm::gres::split_model;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{digits, tres};

use crate::allocation::{AS_RECORDED, Basis};
use crate::site::{Naming, Site};
use crate::{CauseCode, Finding, Kind, Origin};

pub fn identify_tres(
    name: &str,
    site: &Site,
    at: Option<UnixSeconds>,
    findings: &mut Vec<Finding>,
) -> (CompactString, Basis) {
    let (name, basis) = match digits::<u32>(name) {
        None => (name, AS_RECORDED),
        Some(id) => match (tres::builtin_name(id), site.tres_name(id, at)) {
            (Some(name), _) => (name, AS_RECORDED),
            (_, Some(name)) => (name, (Origin::Resolved, "named by the cluster's TRES table")),
            (None, None) if site.names.has_alias(name) => {
                return identify_gres(name, None, site, findings);
            }
            (None, None) => {
                let message =
                    format!("TRES id {id} is not in any TRES table known for the cluster.");
                let effect = format!("Its usage is kept under the name {id}.");
                findings.push(Finding::new(
                    Kind::GresUnknown,
                    CauseCode::UnknownTresId.of(&[&id]),
                    message,
                    effect,
                ));
                (name, AS_RECORDED)
            }
        },
    };
    let mut name = CompactString::new(name);
    name.make_ascii_lowercase();
    let Some(gres) = name.strip_prefix("gres/").or(name.strip_prefix("gres:")) else {
        return (name, basis);
    };
    let (gres, model) = split_model(gres);
    let (name, naming_basis) = identify_gres(gres, model, site, findings);
    (name, basis.max(naming_basis))
}

pub fn identify_gres(
    name: &str,
    model: Option<&str>,
    site: &Site,
    findings: &mut Vec<Finding>,
) -> (CompactString, Basis) {
    let (resolved, naming) = site.names.resolve(name, model);
    let basis = match naming {
        Naming::AsGiven => AS_RECORDED,
        Naming::Alias => (Origin::Corrected, "renamed by an alias"),
        Naming::Hash { hash, name } => {
            let message =
                format!("Slurm recorded the GRES as {hash}, which is the hash of \"{name}\".");
            let effect = format!("Counted as gres/{resolved}.");
            findings.push(Finding::new(
                Kind::GresIdResolved,
                CauseCode::HashResolved.of(&[&hash, &name]),
                message,
                effect,
            ));
            (Origin::Resolved, "Slurm recorded the hash of its name")
        }
        Naming::UnknownHash { hash, candidates } => {
            let matches = if candidates.is_empty() {
                "no known name".into()
            } else {
                candidates.join(" and ")
            };
            let message =
                format!("Slurm recorded the GRES as {hash}, a hash that matches {matches}.");
            let effect = format!("Its usage is kept under gres/{resolved}.");
            findings.push(Finding::new(
                Kind::GresUnknown,
                CauseCode::UnknownHash.of(&[&hash]),
                message,
                effect,
            ));
            AS_RECORDED
        }
    };
    (format_compact!("gres/{resolved}"), basis)
}
