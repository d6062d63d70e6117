//! The manual's tables agree with the code.

use crate::site::Site;
use crate::support::repository;
use holm_abi::calls::{HostCall, Route};
use std::fs;

#[test]
fn the_security_page_lists_exactly_the_host_calls() {
    let row = |call: &HostCall| {
        let route = match call.route() {
            Route::Own => "own",
            Route::Guarded(_) => "guarded",
            Route::Served(_) => "served",
        };
        format!("| `{}` | {route} | {} |\n", call.name(), call.purpose())
    };
    let table =
        format!("| Call | Route | Purpose |\n|---|---|---|\n{}", HostCall::ALL.iter().map(row).collect::<String>());
    let page = fs::read_to_string(repository("docs/security.md")).unwrap();
    assert!(page.contains(&format!("{table}\n")), "docs/security.md should have this table:\n{table}");
}

#[test]
fn the_usage_page_has_every_option() {
    let page = fs::read_to_string(repository("docs/usage.md")).unwrap();
    let help = Site::any().run(&["--help"]).expect_code(0).stdout;
    let options: Vec<_> =
        help.lines().filter_map(|line| line.split_whitespace().next().filter(|word| word.starts_with("--"))).collect();
    assert!(options.len() >= 11, "{help}");
    for option in options {
        assert!(page.contains(&format!("| `{option}")), "docs/usage.md lacks {option}");
    }
}
