//! Tests of the whole product: the real binary, real components, and real HTTP on loopback.
//!
//! They are one binary, since each would otherwise link wasmtime anew.

#![allow(unreachable_pub, reason = "nothing links against a test binary")]

#[macro_use]
mod support;

mod approval;
mod commands;
mod faults;
mod loading;
mod outcomes;
mod purity;
mod rewrites;
mod sandbox;
mod stock;
mod streams;
mod terminal;
mod tools;
