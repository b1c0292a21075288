//! How a step's tasks are helped to find each other, as `--mpi` and `MpiDefault` spell it.

use minicbor::{Decode, Encode};

use crate::BadValue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Mpi {
    /// PMI and PMIx are both on offer, and the program takes the one that it speaks.
    #[default]
    #[n(0)]
    Auto,
    #[n(1)]
    None,
    /// PMI alone, on an inherited descriptor.
    #[n(2)]
    Pmi2,
}

impl Mpi {
    /// What `--mpi=list` prints.
    pub const LIST: &str = "MPI plugin types are...\n\tnone\n\tpmix\n\tpmi2\n";

    /// Reads `--mpi` or `SLURM_MPI_TYPE`.
    pub fn from_option(name: &str) -> Result<Mpi, BadValue> {
        match &*name.to_ascii_lowercase() {
            "none" => Ok(Mpi::None),
            "pmi2" => Ok(Mpi::Pmi2),
            "pmix" | "pmix_v2" | "pmix_v3" | "pmix_v4" | "pmix_v5" | "pmix_v6" => Ok(Mpi::Auto),
            _ => Err(BadValue::new(name, "Invalid MPI type, --mpi=list for acceptable types")),
        }
    }
}

/// How the names of the variables that lead a task to its world begin.
#[rustfmt::skip]
pub const VARIABLES: &[&str] = &[
    "PMI_FD", "PMI_ID", "PMI_JOBID", "PMI_PORT", "PMI_RANK", "PMI_SIZE", "PMIX_BFROP_BUFFER_TYPE", "PMIX_GDS_MODULE",
    "PMIX_HOSTNAME", "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_SECURITY_MODE", "PMIX_SERVER_URI",
];
