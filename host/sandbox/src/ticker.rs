//! The thread that makes running guests look up from their work.
//!
//! A tokio timeout fires only when the guest yields, and a guest that is busy in host calls burns
//! almost no fuel. So an OS thread advances the epoch, and on each tick a guest checks its deadline
//! and yields to other tasks.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// The longest that a busy guest keeps a worker from other tasks.
const TICK: Duration = Duration::from_millis(1);
/// Quiet ticks before the thread parks. Waking it costs a call more than instantiation does.
const TICKS_UNTIL_PARKED: u32 = 500;

#[derive(Default)]
struct Shared {
    engines: Mutex<Vec<Engine>>,
    running: AtomicUsize,
    started_since_tick: AtomicBool,
    stopped: AtomicBool,
}

pub(crate) struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

/// Keeps the ticker ticking for one call.
pub(crate) struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub(crate) fn start() -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        let handle =
            thread::Builder::new().name("tenter-epoch".into()).spawn(move || tick(&theirs))?;
        Ok(Self { shared, thread: handle.thread().clone() })
    }

    pub(crate) fn watch(&self, engine: &Engine) {
        self.shared.engines.lock().unwrap_or_else(PoisonError::into_inner).push(engine.clone());
    }

    pub(crate) fn keep_ticking(&self) -> Ticking<'_> {
        self.shared.running.fetch_add(1, SeqCst);
        self.shared.started_since_tick.store(true, SeqCst);
        // A system call only if the thread is parked.
        self.thread.unpark();
        Ticking(&self.shared)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

fn tick(shared: &Shared) {
    let mut quiet = TICKS_UNTIL_PARKED;
    while !shared.stopped.load(SeqCst) {
        if quiet >= TICKS_UNTIL_PARKED {
            thread::park();
        }
        thread::sleep(TICK);
        let busy = shared.started_since_tick.swap(false, SeqCst) || shared.running.load(SeqCst) > 0;
        quiet = if busy { 0 } else { quiet.saturating_add(1) };
        for engine in &*shared.engines.lock().unwrap_or_else(PoisonError::into_inner) {
            engine.increment_epoch();
        }
    }
}
