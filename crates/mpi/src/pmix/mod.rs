//! PMIx, which the system's `libpmix` speaks to the ranks. What must cross between nodes is passed on here.

#[allow(unsafe_code)]
mod calls;
#[allow(unsafe_code)]
mod interface;
#[allow(unsafe_code)]
mod library;

use std::collections::HashMap;

pub use calls::Call;
use drover_model::{Bytes, codec};
pub use interface::ERR_NOT_SUPPORTED;
pub use library::Library;
use minicbor::{Decode, Encode};

use crate::World;
use crate::protocol::FromServer;

pub type Answer = calls::Waiter<interface::Deliver>;

const SERVER_NAME: &str = "drover";

/// What `PMIx_server_setup_fork` would set, were the library started before the tasks.
pub fn variables(world: &str, host: &str, port: u16) -> Vec<String> {
    // A client takes the newest protocol that it knows.
    let versions = ["2", "21", "3", "4", "41"];
    let addresses = versions.map(|version| format!("PMIX_SERVER_URI{version}={SERVER_NAME}.0;tcp4://127.0.0.1:{port}"));
    let names = [format!("PMIX_NAMESPACE={world}"), format!("PMIX_HOSTNAME={host}")];
    let ways =
        ["PMIX_SECURITY_MODE=native", "PMIX_GDS_MODULE=hash", "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC"];
    addresses.into_iter().chain(names).chain(ways.map(String::from)).collect()
}

/// What one node's server says to another's.
#[derive(Encode, Decode)]
pub enum Letter {
    #[n(0)]
    Fetch {
        #[n(0)]
        rank: u32,
        #[n(1)]
        from: u32,
        #[n(2)]
        ticket: usize,
    },
    #[n(1)]
    Fetched {
        #[n(0)]
        ticket: usize,
        #[n(1)]
        data: Option<Bytes>,
    },
}

impl Letter {
    fn to(self, node: u32) -> FromServer {
        FromServer::Send { node, message: codec::encode(&self).into() }
    }
}

/// The direct modex: one rank's data, fetched from its node when another first asks for it.
#[derive(Default)]
pub struct Fetches {
    tickets: usize,
    ours: HashMap<usize, Answer>,
    /// The node that asked, and its ticket.
    theirs: HashMap<usize, (u32, usize)>,
}

impl Fetches {
    pub fn ask(&mut self, world: &World, rank: u32, answer: Answer) -> Option<FromServer> {
        let Some(node) = world.node_of(rank).filter(|&node| node != world.here) else {
            answer.deliver(Err(interface::ERR_NOT_FOUND));
            return None;
        };
        self.tickets += 1;
        self.ours.insert(self.tickets, answer);
        Some(Letter::Fetch { rank, from: world.here, ticket: self.tickets }.to(node))
    }

    pub fn read(&mut self, letter: Letter, library: &Library) -> Option<FromServer> {
        match letter {
            Letter::Fetch { rank, from, ticket } => {
                self.tickets += 1;
                self.theirs.insert(self.tickets, (from, ticket));
                if library.look_up(rank, self.tickets) { None } else { self.found(self.tickets, None) }
            }
            Letter::Fetched { ticket, data } => {
                self.ours.remove(&ticket)?.deliver(data.map(|data| data.to_vec()).ok_or(interface::ERR_NOT_FOUND));
                None
            }
        }
    }

    pub fn found(&mut self, ticket: usize, data: Option<Vec<u8>>) -> Option<FromServer> {
        let (node, ticket) = self.theirs.remove(&ticket)?;
        Some(Letter::Fetched { ticket, data: data.map(Bytes::from) }.to(node))
    }
}
