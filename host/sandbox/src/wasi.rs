//! WASI. A hook gets nothing through it, so that its call is a function of its invocation.
//!
//! Most languages' runtimes import WASI whether or not the plugin uses it, so all of it is linked.
//! A tool gets its [`Access`](crate::Access), a real clock and real randomness. No one gets a socket.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use tenter_core::Level;
use tokio::io::AsyncWrite;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::bindings::filesystem;
use wasmtime_wasi::p2::{
    DynPollable, OutputStream, Pollable, StreamError, StreamResult, subscribe,
};
use wasmtime_wasi::{FsPerms, HostWallClock, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use crate::host::{Guest, Log};
use crate::limits::RANDOM_KIB;
use crate::{Access, Folder};

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // Wasmtime's timers follow real time even when its clocks are frozen.
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    filesystem::preopens::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    filesystem::types::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut wasi = WasiCtx::builder();
            wasi.stdout(Printed(self.log.clone(), Level::Stdout))
                .stderr(Printed(self.log.clone(), Level::Stderr))
                .max_random_size(u64::from(RANDOM_KIB) * 1024)
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false);
            match &self.access {
                Some(access) => grant(&mut wasi, access, &self.log),
                None => freeze(&mut wasi, self.time_ms, self.seed),
            }
            Box::new(wasi.build())
        });
        WasiCtxView { ctx, table: &mut self.resources }
    }
}

fn grant(wasi: &mut WasiCtxBuilder, access: &Access, log: &Log) {
    wasi.envs(&access.variables);
    for Folder { name, path, writable } in &access.folders {
        if let Err(error) = wasi.preopened_dir(
            path,
            name,
            if *writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly },
        ) {
            let _ = log.write(Level::Warn, &format!("the folder {name} cannot be opened: {error}"));
        }
    }
}

fn freeze(wasi: &mut WasiCtxBuilder, time_ms: u64, seed: u64) {
    // Named outright, because `StdRng` may change and a record has to replay for good.
    let random = |stream| Xoshiro256PlusPlus::seed_from_u64(seed ^ stream);
    wasi.wall_clock(Frozen(Duration::from_millis(time_ms)))
        .secure_random(random(0))
        .insecure_random(random(1))
        .insecure_random_seed(seed.into());
}

struct Frozen(Duration);

impl HostWallClock for Frozen {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> wasmtime::Result<u64> {
        // Go's runtime aborts if this clock reads zero.
        if self.access.is_some() { self.clocks().now() } else { Ok(1_000_000_000) }
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        if self.access.is_some() {
            self.clocks().subscribe_instant(when)
        } else {
            self.subscribe_duration(0)
        }
    }

    fn subscribe_duration(&mut self, length: u64) -> wasmtime::Result<Resource<DynPollable>> {
        if self.access.is_some() {
            return self.clocks().subscribe_duration(length);
        }
        let timer = self.resources.push(Never)?;
        subscribe(&mut self.resources, timer)
    }
}

/// A timer on a frozen clock.
struct Never;

#[async_trait]
impl Pollable for Never {
    async fn ready(&mut self) {
        std::future::pending().await
    }
}

/// Stdout or stderr, which goes to the call's log.
#[derive(Clone)]
struct Printed(Log, Level);

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0
            .write(self.1, &String::from_utf8_lossy(&bytes))
            .map_err(|fault| StreamError::Trap(fault.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}
