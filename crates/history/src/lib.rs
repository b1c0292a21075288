//! Finished jobs: the archive's records and their SQLite index.
