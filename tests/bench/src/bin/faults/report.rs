use crate::{
    check::{LOST, TWICE, Violation},
    fault::Fault,
    history::{History, Record},
};

const VIOLATIONS_SHOWN: usize = 20;

pub fn print(history: &History, violations: &[Violation]) {
    println!(
        "| fault | calls | failed, with a key or approval | failed, other | slowest recovery s |\n|---|---|---|---|---|"
    );
    for fault in Fault::all() {
        let windows: Vec<_> = history.windows.iter().filter(|window| window.fault == fault).collect();
        // A call that hangs into the next fault counts for the first.
        let first_met = |call: &Record| history.windows.iter().find(|window| window.span.overlaps(call.span));
        let met = |call: &&Record| first_met(call).is_some_and(|window| window.fault == fault);
        let calls: Vec<&Record> = history.calls.iter().filter(met).collect();
        let failed =
            |stored| calls.iter().filter(|call| call.failed() && call.kind.needs_the_store() == stored).count();
        let recovery = windows.iter().map(|window| window.span.end - window.mended).max().unwrap_or_default();
        println!(
            "| {fault} | {} | {} | {} | {:.1} |",
            calls.len(),
            failed(true),
            failed(false),
            recovery.as_secs_f64()
        );
    }
    for (guarantee, evidence) in violations.iter().take(VIOLATIONS_SHOWN) {
        println!("BROKEN: {guarantee}: {evidence}");
    }
    let count = |wanted| violations.iter().filter(|(guarantee, _)| *guarantee == wanted).count();
    println!(
        "\n{} calls in {:.0?}, {} failed; {} faults {}; {} run twice, {} lost; {} violations",
        history.calls.len(),
        history.length,
        history.calls.iter().filter(|call| call.failed()).count(),
        history.windows.len(),
        if violations.is_empty() { "survived" } else { "made" },
        count(TWICE),
        count(LOST),
        violations.len()
    );
}
