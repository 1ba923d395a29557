//! The short fault run. It needs the `skillway` binary, which `cargo test --workspace` builds.

use std::process::{Command, Output};

fn faults(arguments: &str) -> (Output, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_faults")).args(arguments.split(' ')).output().unwrap();
    let printed = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    (output, printed)
}

#[test]
fn the_guarantees_hold_through_one_fault_of_every_kind() {
    let (output, printed) = faults("--seed 1 --rounds 1 --longest-fault 1500 --rate 120");
    assert!(output.status.success() && printed.contains("21 faults survived"), "{printed}");
}
