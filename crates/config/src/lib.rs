//! Reads slurm.conf and its companions into one validated value.
