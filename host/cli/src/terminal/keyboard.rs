//! Lines typed at the terminal.

use std::io;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

/// Each line, or `None` for Ctrl-D. A read cannot be cancelled, so it has a thread of its own.
pub(super) fn lines() -> UnboundedReceiver<Option<String>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let _ = thread::Builder::new().spawn(move || read(&sender));
    receiver
}

/// Drops what has been typed and not yet read.
pub(super) fn discard_typing() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

fn read(sender: &UnboundedSender<Option<String>>) -> Option<()> {
    let (stdin, mut line, mut buffer) = (io::stdin(), Vec::new(), [0; 4096]);
    loop {
        let mut ready = [PollFd::new(&stdin, PollFlags::IN)];
        match poll(&mut ready, None) {
            Err(Errno::INTR) => continue,
            Ok(_) if ready[0].revents() == PollFlags::IN => {}
            _ => return None,
        }
        // In the background the line is the shell's, and reading it would stop this process.
        if tcgetpgrp(&stdin).is_ok_and(|group| group != getpgrp()) {
            thread::sleep(Duration::from_millis(200));
            continue;
        }
        match rustix::io::read(&stdin, &mut buffer) {
            Ok(0) => sender.send(None).ok()?,
            Ok(count) => line.extend(&buffer[..count]),
            Err(Errno::INTR | Errno::AGAIN) => {}
            Err(_) => return None,
        }
        while let Some(end) = line.iter().position(|byte| *byte == b'\n') {
            let whole: Vec<u8> = line.drain(..=end).collect();
            sender.send(Some(String::from_utf8_lossy(&whole).trim().to_owned())).ok()?;
        }
    }
}
