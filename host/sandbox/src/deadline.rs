//! The wall time that one call has left.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::timeout_at;
use wasmtime::UpdateDeadline;

/// A guest that has only just started will most likely end sooner than it could make way.
const GRACE: Duration = Duration::from_micros(200);

/// The times that a guest can make way at no cost to itself. A busy one is past them in as many milliseconds.
const FREE_YIELDS: u32 = 4;

/// It moves back by the time that the guest at first gives to other tasks. Otherwise a quick hook
/// that made way for ten thousand of them would time out in the queue.
#[derive(Clone)]
pub(crate) struct Deadline {
    pub(crate) started: Instant,
    end: Arc<Mutex<Instant>>,
    yields: u32,
}

impl Deadline {
    pub(crate) fn after(limit: Duration) -> Self {
        let started = Instant::now();
        Self { started, end: Arc::new(Mutex::new(started + limit)), yields: 0 }
    }

    /// What a busy guest does at a tick, or `None` if its time is up.
    pub(crate) fn at_tick(&mut self) -> Option<UpdateDeadline> {
        self.yields = self.yields.saturating_add(1);
        let (now, deadline) = (Instant::now(), self.clone());
        // Tokio's own yield lets timers and I/O run first, where wasmtime's would not.
        let make_way = async move {
            yield_now().await;
            if deadline.yields <= FREE_YIELDS {
                *deadline.end() += now.elapsed();
            }
        };
        (!self.has_passed()).then(|| match now - self.started < GRACE {
            true => UpdateDeadline::Continue(1),
            false => UpdateDeadline::YieldCustom(1, Box::pin(make_way)),
        })
    }

    /// Stops a guest that waits in a host call, and voids an answer that comes late.
    pub(crate) async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        while !self.has_passed() {
            let end = *self.end();
            if let Ok(done) = timeout_at(end.into(), &mut work).await {
                return (!self.has_passed()).then_some(done);
            }
        }
        None
    }

    fn has_passed(&self) -> bool {
        Instant::now() >= *self.end()
    }

    fn end(&self) -> MutexGuard<'_, Instant> {
        self.end.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
