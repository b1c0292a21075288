//! The tree of links between `srun` and a step's nodes.
//!
//! A [`Client`] dials the step's first node and sends the [`launch::Launch`]. Each node's [`Branch`] dials its own children, passes
//! [`Down`] messages on to them and [`Up`] messages back. Every [`Link`] is authenticated and encrypted with the step's
//! key. Nothing here starts a thread, and only `Client::wait` blocks.

mod branch;
mod client;
mod dial;
pub mod gpu_binding;
pub mod hello;
pub mod launch;
mod link;
pub mod message;
mod noise;
mod shape;
pub mod tunnel;

pub use branch::{Branch, Event};
pub use client::Client;
pub use link::{Link, timeout_until};
pub use message::{Down, Up};
