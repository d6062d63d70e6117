//! Tests of the trusted side: the command, and the jail. Most run in both jails, as this user and, for root, as an
//! ordinary one too.

#[path = "../support/mod.rs"]
mod support;

mod hostile;
mod site;

mod command_errors;
mod command_machine;
mod command_shares;
mod command_signals;
mod command_state;
mod confinement_files;
mod confinement_host;
mod docs;
mod trace;
