//! An agent loop on top of [`tenter_engine`]: it asks a model, takes the model's calls along the
//! engine's path, and asks again until there is an answer.
//!
//! This crate never knows about terminals or the wire protocols of front ends. It reports through
//! the run's events.

mod agent;
mod inference;
mod message;
mod provider;
mod reply;
mod settings;

pub use agent::Agent;
pub use message::Message;
pub use provider::{Chunk, Finish, Model, Provider, ProviderError, Request};
