//! A call to the controller that goes on while its command attends to signals.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::thread::JoinHandle;
use std::time::Duration;

use drover_model::{Code, Refusal};
use drover_wire::client::Client;
use drover_wire::interactive::Call;
use drover_wire::request::{Reply, Request};

/// Its descriptor can be read once the answer is there.
pub struct Asking {
    thread: JoinHandle<Result<Reply, Refusal>>,
    done: PipeReader,
}

impl Asking {
    pub fn start(call: Call) -> io::Result<Asking> {
        let (done, busy) = io::pipe()?;
        let thread = std::thread::Builder::new().spawn(move || {
            let _busy = busy;
            ask(call)
        })?;
        Ok(Asking { thread, done })
    }

    pub fn answer(self) -> Result<Reply, Refusal> {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl AsFd for Asking {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.done.as_fd()
    }
}

/// A call that waits outlasts any outage of the daemons, as its job does.
pub fn ask(call: Call) -> Result<Reply, Refusal> {
    let request = Request::Step(Box::new(call));
    loop {
        match Client::connect().and_then(|mut client| client.call(&request)) {
            Err(Refusal { code: Code::Unreachable, .. }) if request.waits() => {
                std::thread::sleep(Duration::from_secs(1))
            }
            answer => return answer,
        }
    }
}
