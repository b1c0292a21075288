//! Trees of branches over loopback.
