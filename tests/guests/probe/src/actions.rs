//! What a rule's `do` can name.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use wasip2::cli::{environment, stderr, stdout};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::random::{insecure, insecure_seed, random};
use wasip2::sockets::{
    instance_network, ip_name_lookup, network, tcp_create_socket, udp_create_socket,
};

use crate::tenter::plugin::host::{self, Level};
use crate::tenter::plugin::types::TextOutcome;

static CALLS: AtomicU32 = AtomicU32::new(0);

/// Gives an outcome, or `None` to go on to the next rule.
pub fn act(action: &str, with: &str, text: &str, input: &Value) -> Option<TextOutcome> {
    match action {
        "allow" => return Some(TextOutcome::Allow),
        "cancel" => return Some(TextOutcome::Cancel(with.into())),
        "retry" => return Some(TextOutcome::Retry(with.into())),
        "modify" => return Some(TextOutcome::Modify(with.into())),
        "replace" => {
            return with
                .split_once("=>")
                .map(|(old, new)| TextOutcome::Modify(text.replace(old, new)));
        }
        "reach" => return Some(TextOutcome::Cancel(crate::reach::reach(text))),
        "tell-count" => return Some(TextOutcome::Modify(count().to_string())),
        "tell-random" => return Some(TextOutcome::Cancel(look_around().to_string())),
        "huge-output" => return Some(TextOutcome::Cancel("x".repeat(8 << 20))),
        "approval" => host::require_approval(with),
        "note" => host::add_note(with),
        "untrusted" => host::mark_untrusted(with),
        "log" => host::log(Level::Warn, with),
        "print" => stderr::get_stderr().blocking_write_and_flush(with.as_bytes()).unwrap(),
        "echo" => host::log(Level::Info, &input.to_string()),
        "count" => host::log(Level::Info, &count().to_string()),
        "look-around" => host::log(Level::Info, &look_around().to_string()),
        "use-mib" => drop(black_box(vec![1u8; with.parse::<usize>().unwrap() << 20])),
        other => misbehave(other),
    }
    None
}

fn count() -> Value {
    let kept = host::get_state("count").map_or(0, |count| count.parse().unwrap()) + 1;
    host::set_state("count", Some(&kept.to_string()));
    json!({ "state": kept, "instance": CALLS.fetch_add(1, Ordering::Relaxed) + 1 })
}

/// Sockets are only asked for, and the name is `localhost`, so nothing leaves the machine if this works.
fn look_around() -> Value {
    let timer = monotonic_clock::subscribe_duration(1);
    let before = (wall_clock::now(), monotonic_clock::now());
    // Long enough for the host to yield, which is when a real timer would fire.
    for step in 0..5_000_000 {
        black_box(step);
    }
    let after = (wall_clock::now(), monotonic_clock::now());
    json!({
        "variables": environment::get_environment().len(),
        "arguments": environment::get_arguments().len(),
        "folders": wasip2::filesystem::preopens::get_directories().len(),
        "tcp": tcp_create_socket::create_tcp_socket(network::IpAddressFamily::Ipv4).is_ok(),
        "udp": udp_create_socket::create_udp_socket(network::IpAddressFamily::Ipv4).is_ok(),
        "dns": ip_name_lookup::resolve_addresses(&instance_network::instance_network(), "localhost").is_ok(),
        "clock_moved": before.0.nanoseconds != after.0.nanoseconds || before.1 != after.1,
        "timer_fired": timer.ready(),
        "nan": (black_box(0.0f32) / black_box(0.0f32)).to_bits(),
        "seconds": before.0.seconds,
        "random": [random::get_random_u64(), insecure::get_insecure_random_u64(), insecure_seed::insecure_seed().0],
    })
}

fn misbehave(how: &str) {
    let kilobyte = "x".repeat(1024);
    let printed = stdout::get_stdout();
    let mut held = Vec::new();
    for step in 0u64.. {
        match how {
            "spin" => loop {
                black_box(step);
            },
            "recurse" => drop(black_box(recurse(step).to_string())),
            // A guest that shrugs off a refusal.
            "grow" if core::arch::wasm32::memory_grow(0, 16) == usize::MAX => return,
            "grow" => {}
            "sleep" => return monotonic_clock::subscribe_duration(45_000_000_000).block(),
            "host-call-flood" => drop(random::get_random_bytes(60_000)),
            "log-flood" => host::log(Level::Debug, ""),
            "stdout-flood" => drop(printed.blocking_write_and_flush(kilobyte.as_bytes())),
            "state-flood" => host::set_state(&step.to_string(), Some(&kilobyte)),
            "note-flood" => host::add_note(&kilobyte),
            "random-flood" => drop(random::get_random_bytes(32 << 20)),
            "handle-flood" => held.push(stdout::get_stdout()),
            "exit" => wasip2::cli::exit::exit(Ok(())),
            _ => panic!("{how}"),
        }
    }
}

fn recurse(depth: u64) -> u64 {
    // With no local in linear memory, it is wasm's own stack that runs out.
    if CALLS.load(Ordering::SeqCst) == u32::MAX {
        return depth;
    }
    recurse(depth + 1).rotate_left(3) ^ recurse(depth + 2)
}
