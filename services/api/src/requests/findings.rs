//! What is wrong in the data.

use serde::{Deserialize, Serialize};
use sledger_normalizer::Kind;
use sledger_normalizer::finding_groups::FindingGroup;
use sledger_slurm::names::ClusterName;

use super::corrections::Decision;
use crate::clock::TimeRange;
use crate::request::{Rows, answered_by};

/// A finding must match each condition that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WhichFindings {
    pub kinds: Vec<Kind>,
    pub cluster: Option<ClusterName>,
    pub cause: Option<String>,
    pub period: TimeRange,
    pub with_acknowledged: bool,
}

/// One row for each finding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListFindings(pub WhichFindings);
answered_by!(ListFindings => Rows);

/// One row for each cause, with an example.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListCauses(pub WhichFindings);
answered_by!(ListCauses => Rows);

/// Each cause, with its first few findings.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupFindings(pub WhichFindings);
answered_by!(GroupFindings => Vec<FindingGroup>);

/// Marks each selected cause as seen, over the period of its selected findings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AcknowledgeFindings {
    pub which: WhichFindings,
    pub reason: String,
}
answered_by!(AcknowledgeFindings => Decision);
