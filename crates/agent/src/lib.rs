//! A node's daemon.
