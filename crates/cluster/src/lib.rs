//! The cluster's state, the events that change it, and the decisions that make events.
