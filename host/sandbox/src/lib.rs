//! Loads plugins and invokes one at a time, each call in a fresh instance under limits.
//!
//! A [`Sandbox`] turns a component's bytes into a [`Plugin`]. [`Plugin::invoke`] runs one hook and
//! gives back a [`Report`], in which every way that the guest can misbehave is a
//! [`Fault`](tenter_core::Fault).
//!
//! This crate never knows about chains of plugins, grants to modify, or the gate.

mod access;
mod bindings;
mod cache;
mod compile;
mod contract;
mod deadline;
mod error;
mod fault;
mod files;
mod host;
mod http;
mod input;
mod limiter;
mod limits;
mod plugin;
mod runtime;
mod sandbox;
mod state;
mod ticker;
mod wasi;

pub use access::{Access, Fence, Folder, Touch};
pub use compile::{Compiler, compile_if_asked};
pub use error::LoadError;
pub use input::{Change, Input, Invocation, Scope, Subject};
pub use limits::{Limits, ToolLimits};
pub use plugin::{Plugin, Report};
pub use sandbox::{Allocation, Progress, Sandbox};
pub use state::State;
