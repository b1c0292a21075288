//! Scenarios and properties of placement and scheduling, on the real state.

mod accounts;
mod licenses;
mod limits;
mod order;
mod planning;
mod power;
mod preemption;
mod priority;
mod promises;
mod properties;
mod refusals;
mod reservations;
mod resources;
mod topology;
mod world;
