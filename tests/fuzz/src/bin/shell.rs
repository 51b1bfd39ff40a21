//! No command line makes the analysis panic or hang, and every span lies in the line.

#![no_main]

use std::sync::LazyLock;

use tenter_core::Effect;
use tenter_effects::{Workspace, shell_effects};

static WORKSPACE: LazyLock<Workspace> = LazyLock::new(|| {
    // The analysis turns the parser's own panics into a refusal. Any other is a finding.
    std::panic::set_hook(Box::new(|panic| {
        if !panic.location().is_some_and(|place| place.file().contains("brush-parser")) {
            eprintln!("{panic}");
            std::process::abort();
        }
    }));
    Workspace::open(std::env::current_dir().unwrap()).unwrap()
});

libfuzzer_sys::fuzz_target!(|line: &str| {
    for effect in shell_effects(line, &WORKSPACE).unwrap_or_default() {
        if let Effect::Execute(command) = effect {
            assert_eq!(command.spans.len(), command.argv.len());
            assert!(command.spans.into_iter().flatten().all(|span| line.get(span).is_some()));
        }
    }
});
