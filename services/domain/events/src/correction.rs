//! Operators' decisions.

use sledger_slurm::time::UnixSeconds;

use crate::{Details, JobRef, SetGrants, records};

records! {
    pub struct Correction {
        pub author: String,
        pub reason: String,
        pub sequence: u32,
        pub action: Action,
        pub recorded_at: Option<UnixSeconds>,
        pub kept_id: Option<String>,
    }

    pub enum Action {
        #[serde(rename = "sledger.SetJob")]
        SetJob(SetJob),
        #[serde(rename = "sledger.Refund")]
        Refund(Refund),
        #[serde(rename = "sledger.GresAlias")]
        GresAlias(GresAlias),
        #[serde(rename = "sledger.SetNodeGres")]
        SetNodeGres(SetNodeGres),
        #[serde(rename = "sledger.Rebill")]
        Rebill(Rebill),
        #[serde(rename = "sledger.Acknowledge")]
        Acknowledge(Acknowledge),
        #[serde(rename = "sledger.Retract")]
        Retract(Retract),
        #[serde(rename = "sledger.Undo")]
        Undo(Undo),
        #[serde(rename = "sledger.SetRate")]
        SetRate(SetRate),
        #[serde(rename = "sledger.Move")]
        Move(Move),
        #[serde(rename = "sledger.Rename")]
        Rename(Rename),
        #[serde(rename = "sledger.SetAttributes")]
        SetAttributes(SetAttributes),
        #[serde(rename = "sledger.DescribeCentre")]
        DescribeCentre(DescribeCentre),
        #[serde(rename = "sledger.Adjust")]
        Adjust(Adjust),
        #[serde(rename = "sledger.Reopen")]
        Reopen(Reopen),
        #[serde(rename = "sledger.SetGrants")]
        SetGrants(SetGrants),
    }

    pub struct RunRef {
        pub job: JobRef,
        pub started_at: Option<UnixSeconds>,
    }

    pub struct SetJob {
        pub run: RunRef,
        pub account: Option<String>,
        pub tres: Option<String>,
        pub ended_at: Option<UnixSeconds>,
        pub was_unended: bool,
    }

    pub struct Refund {
        pub runs: Vec<RunRef>,
    }

    pub struct GresAlias {
        pub alias: String,
        pub name: String,
    }

    pub struct SetNodeGres {
        pub nodes: String,
        pub gres: String,
        pub valid_from: UnixSeconds,
        pub valid_until: Option<UnixSeconds>,
    }

    pub struct Rebill {
        pub partition: Option<String>,
        pub tres_billing_weights: Option<String>,
        pub valid_from: UnixSeconds,
        pub valid_until: Option<UnixSeconds>,
    }

    pub struct Acknowledge {
        pub kind: String,
        pub cause: String,
        pub since: Option<UnixSeconds>,
        pub through: Option<UnixSeconds>,
    }

    pub struct Retract {
        pub import_number: u32,
    }

    pub struct Undo {
        pub correction: String,
    }

    pub struct SetRate {
        pub prices: Vec<Price>,
        pub partition: Option<String>,
        pub qos: Option<String>,
        pub account: Option<String>,
        pub valid_from: String,
        pub valid_until: Option<String>,
        pub reservation: Option<String>,
    }

    #[derive(serde::Deserialize)]
    pub struct Price {
        pub tres: String,
        pub billionths: i64,
    }

    pub struct Move {
        pub runs: Vec<RunRef>,
        pub account: String,
    }

    pub struct Rename {
        pub of: Renamed,
        pub former: String,
        pub name: String,
    }

    #[derive(Copy, serde::Deserialize)]
    #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
    pub enum Renamed {
        User,
        Account,
        Cluster,
    }

    pub struct SetAttributes {
        pub of: Owner,
        pub values: Vec<Attribute>,
    }

    #[derive(Copy, serde::Deserialize)]
    #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
    pub enum Owner {
        Account,
        User,
    }

    #[derive(serde::Deserialize)]
    pub struct Attribute {
        pub name: String,
        pub key: String,
        pub value: Option<String>,
        pub valid_from: String,
    }

    pub struct DescribeCentre {
        pub details: Details,
    }

    pub struct Adjust {
        pub account: String,
        pub month: String,
        pub amount_millionths: i64,
    }

    pub struct Reopen {
        pub month: String,
        pub closings: Vec<ClosingRef>,
    }

    pub struct ClosingRef {
        pub cluster: String,
        pub revision: u32,
    }
}

impl SetRate {
    /// The value of `reservation` that means every reservation.
    pub const ALL_RESERVATIONS: &str = "all";
}

impl Price {
    /// Every price is below it, so that no amount can overflow.
    pub const LIMIT_BILLIONTHS: i64 = 1_000_000_000_000_000_000;
    /// In place of a TRES, for a number that multiplies prices.
    pub const FACTOR: &str = "factor";
    /// In place of a TRES, for an amount a month. It may have a name, as in `fee:storage`.
    pub const FEE: &str = "fee";

    pub fn is_factor(&self) -> bool {
        self.tres == Self::FACTOR
    }

    pub fn is_fee(&self) -> bool {
        self.tres.split(':').next() == Some(Self::FEE)
    }
}

impl Renamed {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Account => "account",
            Self::Cluster => "cluster",
        }
    }
}

impl Owner {
    pub fn name(self) -> &'static str {
        Renamed::from(self).name()
    }
}

impl From<Owner> for Renamed {
    fn from(owner: Owner) -> Self {
        match owner {
            Owner::Account => Self::Account,
            Owner::User => Self::User,
        }
    }
}

impl Action {
    /// The times that it sets.
    pub fn times(&self) -> [Option<UnixSeconds>; 2] {
        match self {
            Self::SetJob(set) => [set.ended_at, None],
            Self::SetNodeGres(set) => [Some(set.valid_from), set.valid_until],
            Self::Rebill(rebill) => [Some(rebill.valid_from), rebill.valid_until],
            _ => [None; 2],
        }
    }
}
