//! Scenarios and properties of placement and scheduling, on the real state.

mod order;
mod planning;
mod properties;
mod refusals;
mod resources;
mod world;
