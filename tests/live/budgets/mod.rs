//! Budgets, enforced by a real controller and announced to real receivers.

mod enforcing;
mod notices;
