//! Scenarios and properties of placement and scheduling, on the real state.

mod order;
mod planning;
mod preemption;
mod promises;
mod properties;
mod refusals;
mod reservations;
mod resources;
mod topology;
mod world;
