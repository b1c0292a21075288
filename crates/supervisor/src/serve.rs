//! A supervisor's life: it takes orders from one agent at a time, and keeps its record.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::{UnixListener, UnixStream};

use drover_containment::namespace::Visit;
use drover_containment::{Namespace, ReapedTraffic, imex};
use drover_model::Timestamp;
use drover_model::run::Fault;
use drover_tree::{Down, Link};
use drover_wire::frame;
use nix::poll::{PollFd, PollFlags};
use nix::sys::prctl;

use crate::Folder;
use crate::logins::{Invitation, Logins};
use crate::parallel::Parallel;
use crate::protocol::{NEVER_RAN, Order, Plan, Record, Work};
use crate::script::Script;
use crate::step::Step;
use crate::system::{self, Waiter, Woken};
use crate::task::{Lead, Task};

struct Supervisor {
    folder: Folder,
    pid: i32,
    door: OwnedFd,
    agent: Option<UnixStream>,
    record: Record,
    record_file: File,
    script: Script,
    traffic: ReapedTraffic,
    step: Option<Step>,
    /// A batch step has none until somebody calls.
    parallel: Option<Parallel>,
    logins: Option<Logins>,
    /// The supervisor is in the job's namespace for as long as the step lasts, and so is all that it starts.
    visit: Option<Visit>,
    /// The links of steps that are over, until their readers have had everything and hang up.
    parting: Vec<Link>,
}

/// Returns when there is neither an agent nor a step. What is still to be reported then is in the record.
pub fn serve(folder: Folder, listener: UnixListener, door: OwnedFd, waiter: &Waiter) -> io::Result<()> {
    prctl::set_name(c"drover-step")?;
    prctl::set_child_subreaper(true)?;
    let mut supervisor = Supervisor {
        pid: nix::unistd::getpid().as_raw(),
        door,
        agent: Some(listener.accept()?.0),
        record: Record::default(),
        record_file: folder.create_record()?,
        script: Script::at(folder.script()),
        traffic: ReapedTraffic::open(),
        step: None,
        parallel: None,
        logins: None,
        visit: None,
        parting: Vec::new(),
        folder,
    };
    while supervisor.agent.is_some() || supervisor.step.is_some() || !supervisor.parting.is_empty() {
        let Supervisor { agent, step, parallel, parting, logins, .. } = &supervisor;
        let socket = agent.as_ref().map_or(listener.as_fd(), AsFd::as_fd);
        let mut watched = vec![PollFd::new(socket, PollFlags::POLLIN)];
        watched.extend(parallel.iter().flat_map(Parallel::poll_fds).chain(parting.iter().filter_map(Link::poll_fd)));
        watched.extend(logins.iter().map(Logins::poll_fd));
        let deadlines = [step.as_ref().and_then(Step::deadline), parallel.as_ref().and_then(Parallel::deadline)];
        let woken = waiter.wait(watched, deadlines.into_iter().flatten().min())?;
        if woken.is_ready(socket) {
            match supervisor.agent.as_mut().map(frame::read) {
                Some(Ok(order)) => supervisor.obey(order),
                Some(Err(_)) => supervisor.agent = None,
                None => {
                    supervisor.agent = listener.accept().ok().map(|(stream, _)| stream);
                    supervisor.tell(&supervisor.encoded_record());
                }
            }
        }
        supervisor.advance(&woken)?;
        supervisor.parting.retain_mut(is_still_parting);
    }
    Ok(())
}

fn is_still_parting(link: &mut Link) -> bool {
    link.flush();
    link.fill();
    std::iter::from_fn(|| link.receive::<Down>().transpose()).all(|message| message.is_ok())
}

impl Supervisor {
    fn obey(&mut self, order: Order) {
        match (order, &mut self.step) {
            (Order::Start { plan, forget }, None) => {
                self.record.ended.retain(|report| !forget.contains(&(report.run, report.step)));
                self.start(*plan);
            }
            (Order::Answer, _) => self.answer(),
            (Order::Signal { signal, everything }, Some(step)) => {
                if let Some(parallel) = self.parallel.as_mut().filter(|_| signal == libc::SIGTERM) {
                    parallel.tell_of_termination(step);
                }
                step.signal(signal, everything);
            }
            (Order::Explain(sentence), Some(step)) => step.explain(sentence),
            (Order::Notify(text), Some(step)) => {
                if let Some(line) = step.notify(&text) {
                    self.parallel.iter_mut().for_each(|parallel| parallel.say(line.clone()));
                }
            }
            (Order::GpuUses(uses), Some(step)) => step.note_gpus(&uses),
            (Order::Suspend, Some(step)) => step.suspend(),
            (Order::Resume, Some(step)) => step.resume(),
            (Order::Finish(outcome), Some(step)) => {
                self.parallel.iter_mut().for_each(|parallel| parallel.stop(step, outcome));
                step.finish(outcome);
                self.parallel.iter_mut().for_each(|parallel| parallel.pass_on_last_line(step));
            }
            (Order::Start { .. }, Some(_)) | (_, None) => {}
        }
    }

    /// A caller that is dropped calls again, and hears from the agent what became of its step.
    fn answer(&mut self) {
        while let Ok(Some((_, [caller]))) = system::receive(self.door.as_fd()) {
            self.parallel = self.parallel.take().or_else(|| Parallel::new(self.step.as_ref()?.plan(), &self.folder));
            if let Some(parallel) = &mut self.parallel {
                parallel.answer(caller.into());
            }
        }
    }

    fn start(&mut self, plan: Plan) {
        self.record.current = Some((plan.run, plan.step));
        self.record.family = Some((self.pid, plan.user.uid));
        let recorded = self.record_file.write_all_at(&self.encoded_record(), 0);
        let mut step = Step::new(plan);
        let task = step.check_user().and_then(|()| {
            recorded.and_then(|()| self.script_task(step.plan())).map_err(|error| self.cannot_write(&error))
        });
        match task.and_then(|task| self.enter(&step).map(|()| task)) {
            Ok(Some(task)) => step.start(vec![task], 0, None),
            Ok(None) => match step.plan().work {
                Work::Extern { place, started_at } => self.invite(&mut step, place, started_at),
                _ => self.parallel = Parallel::new(step.plan(), &self.folder),
            },
            Err(fault) => step.fail(fault, NEVER_RAN),
        }
        self.step = Some(step);
    }

    fn enter(&mut self, step: &Step) -> Result<(), Fault> {
        if step.is_extern() {
            return Ok(());
        }
        let fault = |error| Fault::NotLaunched(format!("cannot enter the job's namespace: {error}").into());
        self.visit = step.namespace().map(Namespace::enter).transpose().map_err(fault)?;
        let made = step.channel().map_or(Ok(()), |it| imex::enter(it, step.plan().user.uid, &mut self.visit));
        made.map_err(|error| Fault::NodeBroken(format!("cannot make an IMEX channel: {error}").into()))
    }

    fn invite(&mut self, step: &mut Step, place: u32, started_at: Timestamp) {
        let (plan, namespace) = (step.plan(), step.namespace().cloned().map(Box::new));
        let invitation = Invitation { run: plan.run, owner: plan.user.uid, started_at, namespace };
        step.expect_guests(place);
        match Logins::open(&self.folder, &invitation) {
            Ok(logins) => self.logins = Some(logins),
            Err(error) => step.fail(self.cannot_write(&error), NEVER_RAN),
        }
    }

    fn cannot_write(&self, error: &io::Error) -> Fault {
        Fault::NodeBroken(format!("cannot write in {}: {error}", self.folder.path().display()).into())
    }

    fn script_task(&mut self, plan: &Plan) -> io::Result<Option<Task>> {
        let Work::Script(script) = &plan.work else { return Ok(None) };
        self.script.write(&script.text, plan.user.uid)?;
        let words = [self.folder.script().as_os_str().into()].into_iter().chain(script.arguments.iter().cloned());
        Ok(Some(Task::new(0, 0, words.collect(), script.streams.clone().map(Lead::File))))
    }

    /// Fails if the supervisor is unfit for another step.
    fn advance(&mut self, woken: &Woken) -> io::Result<()> {
        let Some(step) = &mut self.step else { return Ok(()) };
        self.logins.iter().for_each(|logins| logins.answer(step));
        self.parallel.iter_mut().for_each(|parallel| parallel.listen(step, woken));
        for peer in self.parallel.iter_mut().flat_map(Parallel::take_refused) {
            let note = Record { refused: Some(peer), ..Record::default() };
            self.agent.iter().for_each(|mut agent| drop(frame::write(&mut agent, &note)));
        }
        let gone = (woken.child || step.has_ended() || step.deadline().is_some()) && step.advance(&mut self.traffic);
        let over = self.parallel.as_mut().map_or(gone, |parallel| parallel.speak(step, woken, gone));
        let report = if over || step.is_stuck() { step.take_report() } else { None };
        let stuck = step.take_complaint().filter(|_| !over);
        if !over && report.is_none() && stuck.is_none() {
            return Ok(());
        }
        self.record.stuck = stuck;
        self.record.ended.extend(report);
        if over {
            (self.record.current, self.step, self.logins) = (None, None, None);
            self.parting.extend(self.parallel.take().into_iter().flat_map(Parallel::farewell));
        }
        let record = self.encoded_record();
        // On a failing disk the agent still hears of it.
        let _ = self.record_file.write_all_at(&record, 0);
        self.visit.take_if(|_| over).map_or(Ok(()), Visit::leave)?;
        self.tell(&record);
        Ok(())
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
