//! A supervisor's life: it takes orders from one agent at a time, and keeps its record.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};

use drover_model::run::{Fault, StepReport};
use drover_wire::frame;
use nix::sys::prctl;

use crate::Folder;
use crate::protocol::{Order, Plan, Record};
use crate::script::Script;
use crate::step::Step;
use crate::system::Waiter;

struct Supervisor {
    folder: Folder,
    agent: Option<UnixStream>,
    record: Record,
    record_file: File,
    script: Script,
    step: Option<Step>,
}

/// Returns when there is neither an agent nor a step. What is still to be reported then is in the record.
pub fn serve(folder: Folder, listener: UnixListener, waiter: &Waiter) -> io::Result<()> {
    prctl::set_name(c"drover-step")?;
    prctl::set_child_subreaper(true)?;
    let mut supervisor = Supervisor {
        agent: Some(listener.accept()?.0),
        record: Record::default(),
        record_file: folder.create_record()?,
        script: Script::at(folder.script()),
        step: None,
        folder,
    };
    while supervisor.agent.is_some() || supervisor.step.is_some() {
        let socket = supervisor.agent.as_ref().map_or(listener.as_fd(), AsFd::as_fd);
        let woken = waiter.wait(Some(socket), supervisor.step.as_ref().and_then(Step::deadline))?;
        if woken.child || !woken.socket {
            supervisor.advance();
        }
        if woken.socket {
            match supervisor.agent.as_mut().map(frame::read) {
                Some(Ok(order)) => supervisor.obey(order),
                Some(Err(_)) => supervisor.agent = None,
                None => {
                    supervisor.agent = listener.accept().ok().map(|(stream, _)| stream);
                    supervisor.tell(&supervisor.encoded_record());
                }
            }
        }
    }
    Ok(())
}

impl Supervisor {
    fn obey(&mut self, order: Order) {
        match (order, &mut self.step) {
            (Order::Start { plan, forget }, None) => {
                self.record.ended.retain(|report| !forget.contains(&report.run));
                self.start(*plan);
            }
            (Order::Signal { signal, everything }, Some(step)) => step.signal(signal, everything),
            (Order::Suspend, Some(step)) => step.suspend(),
            (Order::Resume, Some(step)) => step.resume(),
            (Order::Finish(outcome), Some(step)) => step.finish(outcome),
            (Order::Start { .. }, Some(_)) | (_, None) => {}
        }
    }

    fn start(&mut self, plan: Plan) {
        self.record.current = Some((plan.run, plan.step));
        let recorded = self.record_file.write_all_at(&self.encoded_record(), 0);
        let mut step = Step::new(plan, self.folder.script());
        let started = step.check_user().and_then(|()| {
            recorded.and_then(|()| self.script.write(step.plan())).map_err(|error| {
                Fault::NodeBroken(format!("cannot write in {}: {error}", self.folder.path().display()).into())
            })
        });
        step.start(started);
        let over = step.has_ended();
        self.step = Some(step);
        if over {
            self.advance();
        }
    }

    fn advance(&mut self) {
        let Some(step) = &mut self.step else { return };
        let gone = step.advance();
        let report = step.take_report(gone);
        if gone || report.is_some() {
            self.publish(report, gone);
        }
    }

    fn publish(&mut self, report: Option<StepReport>, gone: bool) {
        self.record.ended.extend(report);
        if gone {
            self.record.current = None;
            self.step = None;
        }
        let record = self.encoded_record();
        // On a failing disk the agent still hears of it.
        let _ = self.record_file.write_all_at(&record, 0);
        self.tell(&record);
    }

    fn encoded_record(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(1024);
        frame::push(&mut bytes, &self.record);
        bytes
    }

    /// An agent that is gone is noticed by reading, after the last of its orders.
    fn tell(&self, message: &[u8]) {
        if let Some(mut agent) = self.agent.as_ref() {
            let _ = agent.write_all(message);
        }
    }
}
