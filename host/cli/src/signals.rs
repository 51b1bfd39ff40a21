//! Ctrl-C and its kin.

use std::{io, process};

use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Exit;

/// The first signal calls `cancel`, and a second gives up on that.
///
/// A command runs in a process group of its own, so only a cancel passes a signal on to it.
pub(crate) fn on_stop(cancel: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        let mut cancel = Some(cancel);
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
            cancel.take().map_or_else(|| process::exit(Exit::Cancelled as i32), |cancel| cancel());
        }
    });
    Ok(())
}
