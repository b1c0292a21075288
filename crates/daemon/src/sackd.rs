//! The daemon of a login host.
