//! What a supervisor and its MPI server say to each other, in the frames of `drover_wire`.

use drover_model::step::Exit;
use drover_model::{Bytes, IndexSet};
use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Layout {
    /// The world's name, which other users do not know.
    #[n(0)]
    pub name: String,
    /// Each node's name and ranks.
    #[n(1)]
    pub nodes: Vec<(String, IndexSet)>,
    /// This node's place among them.
    #[n(2)]
    pub here: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum ToServer {
    /// The first message.
    #[n(0)]
    Serve(#[n(0)] Layout),
    /// A piece of what all nodes gave to [`FromServer::Gather`], joined in any order.
    #[n(1)]
    Gathered {
        #[n(0)]
        piece: Bytes,
        #[n(1)]
        last: bool,
    },
    /// What another node gave to [`FromServer::Send`].
    #[n(2)]
    Received(#[n(0)] Bytes),
    /// The server ends once it has heard this of each of its ranks.
    #[n(3)]
    Ended {
        #[n(0)]
        rank: u32,
        #[n(1)]
        exit: Exit,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum FromServer {
    /// This node's part of a round that every node joins. The next is sent only after the answer.
    #[n(0)]
    Gather(#[n(0)] Bytes),
    #[n(1)]
    Send {
        #[n(0)]
        node: u32,
        #[n(1)]
        message: Bytes,
    },
    #[n(2)]
    Abort(#[n(0)] Abort),
}

/// Why the whole step must end.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Abort {
    #[n(0)]
    pub exit: Exit,
    #[n(1)]
    pub cause: String,
}

impl Abort {
    pub fn failure(cause: String) -> Abort {
        Abort { exit: Exit { code: 1, signal: 0 }, cause }
    }

    /// What `srun` exits with.
    pub fn status(&self) -> u8 {
        if self.exit.signal == 0 { self.exit.code } else { self.exit.signal | 128 }
    }

    /// A code whose low byte alone is zero must not read as a success.
    pub(crate) fn called_by(rank: u32, code: i32) -> Abort {
        let status = if code as u8 == 0 { u8::from(code != 0) } else { code as u8 };
        Abort {
            exit: Exit { code: status, signal: 0 },
            cause: format!("task {rank} called MPI_Abort with code {code}"),
        }
    }
}
