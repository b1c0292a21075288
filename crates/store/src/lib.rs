//! Checksummed files in two copies: log, snapshots and archive.
