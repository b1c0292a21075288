//! What goes down the tree, and what comes up.
//!
//! `Input` and `Output` are sent only against credit, which their receiver gives as it gets rid of them. So every link
//! is always read, and signals and exits never wait behind data.

use drover_model::job::Outcome;
use drover_model::step::{Exit, Usage};
use drover_model::{Bytes, IndexSet, Text};
use minicbor::{Decode, Encode};

use crate::launch::{Launch, Window};
use crate::tunnel::Parcel;

/// The credit for output that a client gives, or a node to its children together.
pub const OUTPUT_WINDOW: u32 = 256 << 10;
/// The credit for input that every sender starts with.
pub const INPUT_WINDOW: usize = 256 << 10;

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Down {
    /// The first message from a parent. A second launch of a step is refused.
    #[n(0)]
    Launch {
        #[n(0)]
        launch: Box<Launch>,
        /// The receiver's place among its nodes.
        #[n(1)]
        node: u32,
    },
    /// The first message from another client, to the root. It is answered by `Attached`. With `output`, the recent
    /// output follows, and then all that `srun` gets.
    #[n(1)]
    Attach {
        #[n(0)]
        output: bool,
    },
    #[n(2)]
    Credit(#[n(0)] u32),
    #[n(3)]
    Input(#[n(0)] Bytes),
    /// Counts only from the client that launched the step.
    #[n(4)]
    InputEnd,
    /// For the tasks and their descendants.
    #[n(5)]
    Signal(#[n(0)] i32),
    /// SIGTERM, and after `KillWait` SIGKILL. The outcome words the last line of error output.
    #[n(6)]
    End(#[n(0)] Outcome),
    #[n(7)]
    Resize(#[n(0)] Window),
    /// Answered by `Measured`.
    #[n(8)]
    Measure,
    /// What all nodes gave to a round of gathering.
    #[n(9)]
    Gathered(#[n(0)] Piece),
    #[n(10)]
    Post(#[n(0)] Post),
    /// A part of the tree is lost, for this cause, so the rest is killed.
    #[n(11)]
    Abandon(#[n(0)] Text),
    #[n(12)]
    Tunnel(#[n(0)] Parcel),
}

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Up {
    /// A node has started its tasks.
    #[n(0)]
    Started {
        #[n(0)]
        node: u32,
    },
    #[n(1)]
    Output(#[n(0)] Output),
    /// It comes at once, so ahead of output that waits for credit. A program that cannot be run exits with `errno`.
    #[n(2)]
    Exited {
        #[n(0)]
        node: u32,
        #[n(1)]
        ranks: IndexSet,
        #[n(2)]
        exit: Exit,
    },
    /// A node could not start its tasks, or was lost with the nodes beneath it; no exits come from those. The tree ends
    /// the step unless it `survives_loss`. The cause is a sentence that names the node.
    #[n(3)]
    Failed {
        #[n(0)]
        node: u32,
        #[n(1)]
        cause: Text,
    },
    /// The controller ends the step. It may come from several nodes.
    #[n(4)]
    Stopped(#[n(0)] Outcome),
    /// The tree kills the step. The client prints the text and exits with the status of the first of these.
    #[n(5)]
    Aborted {
        #[n(0)]
        status: u8,
        #[n(1)]
        text: Text,
    },
    /// All tasks have ended and all output has been sent. It is the last message, and its receiver hangs up.
    #[n(6)]
    Done,
    /// For input.
    #[n(7)]
    Credit(#[n(0)] u32),
    #[n(8)]
    Attached {
        /// Each node's name and ranks.
        #[n(0)]
        nodes: Vec<(Text, IndexSet)>,
    },
    /// From the nodes that still have tasks.
    #[n(9)]
    Measured(#[n(0)] Vec<Measurement>),
    /// What a node and those beneath it give to a round of gathering.
    #[n(10)]
    Gather(#[n(0)] Piece),
    #[n(11)]
    Post(#[n(0)] Post),
    #[n(12)]
    Tunnel(#[n(0)] Parcel),
}

/// Whole lines, unless the step is unbuffered, a line is over 64 KiB, or the stream has ended.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Output {
    #[n(0)]
    pub rank: u32,
    #[n(1)]
    pub is_error: bool,
    #[n(2)]
    pub bytes: Bytes,
}

impl Output {
    /// The credit that it takes, which is about the memory.
    pub fn cost(&self) -> u32 {
        self.bytes.len() as u32 + 64
    }
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Measurement {
    #[n(0)]
    pub node: u32,
    #[n(1)]
    pub usage: Usage,
    #[n(2)]
    pub pids: Vec<i32>,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Piece {
    #[n(0)]
    pub bytes: Bytes,
    #[n(1)]
    pub last: bool,
}

/// From one node to another.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Post {
    #[n(0)]
    pub to: u32,
    #[n(1)]
    pub bytes: Bytes,
}
