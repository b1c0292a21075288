//! How a step's tasks find each other: PMI-1, PMI-2 and PMIx.
//!
//! A supervisor opens a [`Door`], which is one listening socket and a few variables, and that is all that a program
//! without MPI pays. When a task knocks, the supervisor starts the server ([`main`]) as the job's user and passes the
//! messages of [`protocol`] between it and the step's other nodes. So neither what tasks say nor `libpmix` ever enters a
//! privileged process.

mod channel;
mod door;
mod owner;
mod pmi;
mod pmix;
pub mod protocol;
mod reception;
mod roll;
mod server;
mod world;

pub use channel::Channel;
pub use door::Door;
pub use server::main;
use world::World;

/// The name by which the one binary knows the server.
pub const SERVER: &str = "mpi-server";
