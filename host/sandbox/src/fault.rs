//! Names the limit behind a wasmtime error.

use tenter_core::Fault;
use wasmtime::Trap;
use wasmtime_wasi::I32Exit;

use crate::Limits;
use crate::limits::{INSTANCES, RANDOM_KIB, STACK_KIB};

pub(crate) fn classify(error: &wasmtime::Error, limits: &Limits, fuel: u64) -> Fault {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    if let Some(I32Exit(code)) = error.downcast_ref() {
        return Fault::Trap { cause: format!("it exited with code {code}") };
    }
    let cause = error.root_cause().to_string();
    // The last four have no error type of their own. A test for each pins wasmtime's wording.
    match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => Fault::OutOfFuel { limit: fuel },
        Some(Trap::StackOverflow) => Fault::Stack { limit_kib: STACK_KIB },
        Some(Trap::UnreachableCodeReached) => Fault::Trap { cause: "it panicked or threw".into() },
        _ if cause.contains("hostcalls") => Fault::Output { limit_kib: limits.output_kib.get() },
        _ if cause.contains("handle limit") => Fault::Handles { limit: limits.handles.get() },
        _ if cause.contains("count too high") => Fault::Instances { limit: INSTANCES },
        _ if cause.contains("requested len") => Fault::Randomness { limit_kib: RANDOM_KIB },
        _ => Fault::Trap { cause },
    }
}
