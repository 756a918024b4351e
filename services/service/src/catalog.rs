//! Every request: who may ask it, and the function that answers it.

use serde_json::Value;
use sledger_api::Role::{self, Analyst, Operator, User};
use sledger_api::requests::*;
use sledger_api::{Error, Request, Result};

use crate::billing::{adjustments, closing, invoices, rates, reopening, statement};
use crate::budgets::{balances, grants, limits, notices, transfers};
use crate::call::Call;
use crate::corrections::{history, renames, rules, runs};
use crate::{
    access, findings, jobs, organisation, quarantine, replay, reports, shares, slurm, sql, status,
};

pub trait UseCase: Request {
    /// The least role that may ask. Only what needs an operator changes the ledger.
    const ROLE: Role;

    /// It is higher than `ROLE` if what is asked for needs more.
    fn role(&self) -> Role {
        Self::ROLE
    }

    /// Use `ask`, which checks the role first.
    fn answer(&self, call: &Call<'_>) -> anyhow::Result<Self::Answer>;
}

pub fn ask<R: UseCase>(request: &R, call: &Call<'_>) -> Result<R::Answer> {
    call.run_as(request.role(), || request.answer(call))
}

macro_rules! use_cases {
    ($($request:ident: $role:ident $(| $role_of:path)? => $answer:path;)*) => {
        $(impl UseCase for $request {
            const ROLE: Role = $role;

            $(fn role(&self) -> Role {
                $role_of(self)
            })?

            fn answer(&self, call: &Call<'_>) -> anyhow::Result<Self::Answer> {
                $answer(self, call)
            }
        })*

        /// As `ask`, for a request that has come as JSON.
        pub fn ask_by_name(name: &str, request: Value, call: &Call<'_>) -> Result<Value> {
            match name {
                $(<$request>::NAME => ask_in_json::<$request>(request, call),)*
                _ => Err(Error::ServerTooOld),
            }
        }
    };
}

use_cases! {
    WhoAmI: User => access::who_am_i;
    LogIn: User => access::log_in;

    ListReports: User => reports::list;
    ListGroupings: User => reports::groupings;
    ListRuns: User => crate::runs::list;
    Search: User => jobs::search;
    RunReport: User => reports::run;
    ShowReportSql: User => reports::show_sql;
    ExplainJob: User => jobs::explain;
    ShowTimeline: User => jobs::timeline;
    ListShares: User => shares::list;
    GetFactors: Analyst => shares::factors;
    RunSql: Analyst => sql::run;
    RunSlurmCommand: User | slurm::role => slurm::run;

    ListRates: User => rates::list;
    SetPrices: Operator => rates::set;
    ShowStatement: User => statement::show;
    AdjustAccount: Operator => adjustments::adjust;
    CloseMonth: Operator => closing::close;
    ListDoubts: Analyst => closing::list_doubts;
    ReopenMonth: Operator => reopening::reopen;
    ListInvoices: User => invoices::list;
    ListInvoiceLines: User => invoices::list_lines;
    ShowInvoice: User => invoices::show;
    MakeInvoices: User => invoices::make;

    MakeGrants: Operator => grants::make;
    TransferBalance: Operator => transfers::transfer;
    ListBudgets: User => balances::list;
    ShowBudgetStatement: User => balances::statement;
    ListNotices: Analyst => notices::list;
    PlanLimits: Analyst | limits::role => limits::plan;
    ConfirmLimits: Operator => limits::confirm;

    AssignAttributes: Operator => organisation::assign;
    ListAttributes: User => organisation::list;
    ListMembers: User => organisation::members;
    SetCentre: Operator => organisation::set_centre;
    ShowCentre: User => organisation::show_centre;

    ListFindings: Analyst => findings::list;
    ListCauses: Analyst => findings::list_causes;
    GroupFindings: Analyst => findings::group;
    AcknowledgeFindings: Operator => findings::acknowledge;

    CorrectJob: Operator => runs::correct;
    RefundRuns: Operator => runs::refund;
    MoveRuns: Operator => runs::move_into;
    MergeNames: Operator => renames::rename;
    AliasGres: Operator => rules::alias;
    StateNodeGres: Operator => rules::state_node_gres;
    RebillRuns: Operator => rules::rebill;
    RetractImport: Operator => history::retract;
    UndoCorrection: Operator => history::undo;
    ListCorrections: Analyst => history::list;

    ShowStatus: Analyst => status::show;
    ListStatus: Analyst => status::list;
    ListLag: User => status::lag;
    ListQuarantine: Analyst => quarantine::list;
    RetryQuarantine: Operator => quarantine::retry;
    DiscardQuarantine: Operator => quarantine::discard;
    Forget: Operator => crate::erasure::forget;
    ReplayJournal: Operator => replay::replay;
    VerifyJournal: Operator => replay::verify;
}

fn ask_in_json<R: UseCase>(request: Value, call: &Call<'_>) -> Result<Value> {
    let request: R =
        serde_json::from_value(request).map_err(|error| Error::invalid(R::NAME, error))?;
    serde_json::to_value(ask(&request, call)?).map_err(Error::failed)
}
