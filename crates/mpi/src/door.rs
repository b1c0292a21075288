//! The socket at which a step's tasks knock, and the variables that lead them to it.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use drover_model::mpi::Mpi;

use crate::{pmi, pmix};

/// One port serves both PMI and PMIx. A port, unlike a descriptor, also reaches a program that Python starts, and the
/// second program of a script.
pub struct Door {
    listener: TcpListener,
    port: u16,
    kind: Mpi,
    world: String,
    size: u64,
}

impl Door {
    pub fn open(kind: Mpi, world: String, size: u64) -> io::Result<Option<Door>> {
        if kind == Mpi::None {
            return Ok(None);
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Some(Door { port: listener.local_addr()?.port(), listener, kind, world, size }))
    }

    /// What all tasks on this node are told, as `NAME=value`.
    pub fn variables(&self, host: &str) -> Vec<String> {
        let Door { port, world, size, .. } = self;
        if self.kind == Mpi::Pmi2 {
            return vec![format!("PMI_JOBID={world}"), format!("PMI_SIZE={size}")];
        }
        let mut variables = pmix::variables(world, host, *port);
        variables.extend(self.offers_pmi().then(|| format!("PMI_PORT=127.0.0.1:{port}")));
        variables
    }

    /// What one task is told besides, and the connection that it is to inherit under the same number.
    pub fn invite(&self, rank: u32) -> io::Result<(Vec<String>, Option<OwnedFd>)> {
        if !self.hands_out_connections() {
            let pmi = self.offers_pmi().then(|| format!("PMI_ID={rank}"));
            return Ok(([format!("PMIX_RANK={rank}")].into_iter().chain(pmi).collect(), None));
        }
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        stream.set_nodelay(true)?;
        stream.write_all(pmi::introduction(rank).as_bytes())?;
        Ok((vec![format!("PMI_RANK={rank}"), format!("PMI_FD={}", stream.as_raw_fd())], Some(stream.into())))
    }

    /// Whether tasks inherit a connection. The server must then be started first, to take them off the backlog.
    pub fn hands_out_connections(&self) -> bool {
        self.kind == Mpi::Pmi2
    }

    pub fn world(&self) -> &str {
        &self.world
    }

    /// Without PMI a program is a world of one, which is right for a lone task, and lets a shell run several at once.
    fn offers_pmi(&self) -> bool {
        self.size > 1
    }
}

/// It becomes readable at the first knock, and is the server's standard output.
impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}
