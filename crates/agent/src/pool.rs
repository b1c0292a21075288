//! The node's supervisors: making, reusing and retiring them, and hearing from them.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::IpAddr;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use drover_daemon::framed::{Reader, Writer};
use drover_model::{RunId, StepId};
use drover_supervisor::Nursery;
use drover_supervisor::protocol::{Order, Plan, Record};
use drover_transport::Complaints;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep_until, timeout};

use crate::spool::Spool;

/// An idle supervisor retires after this long, unless it is the last.
const IDLE_LIFE: Duration = Duration::from_secs(20);
/// A supervisor with this many reports that are not durable yet gets no job, so that its record fits in one page.
const MOST_HELD: usize = 8;

/// The number of a supervisor's folder.
pub type Number = u64;

/// What became of a supervisor's step.
pub struct News {
    pub step: (RunId, StepId),
    pub record: Record,
    /// The supervisor is gone, so the record is final.
    pub last: bool,
}

#[derive(Default)]
struct Supervisor {
    /// `None` once it is retired or gone.
    orders: Option<UnboundedSender<Order>>,
    gone: bool,
    step: Option<(RunId, StepId)>,
    /// The steps in its record that the controller has not forgotten. They keep its folder.
    held: Vec<(RunId, StepId)>,
    forgotten: Vec<(RunId, StepId)>,
}

/// A supervisor's record, or `None` at its end.
type Heard = (Number, Option<Record>);

pub struct Pool {
    pub spool: Spool,
    nursery: Nursery,
    supervisors: BTreeMap<Number, Supervisor>,
    /// With the time since when, the longest idle first.
    idle: VecDeque<(Number, Instant)>,
    /// Supervisors of lower numbers may be of an older release, and get no new job.
    first_own: Number,
    next_number: Number,
    mouth: UnboundedSender<Heard>,
    ear: UnboundedReceiver<Heard>,
    complaints: Complaints<IpAddr>,
}

impl Pool {
    /// Takes over the supervisors of earlier agents, alive or not, and returns their records.
    pub async fn adopt(spool: Spool, nursery: Nursery) -> io::Result<(Pool, Vec<(Number, Record)>)> {
        let numbers = spool.numbers()?;
        let next_number = numbers.iter().max().map_or(0, |last| last + 1);
        let (mouth, ear) = mpsc::unbounded_channel();
        let (supervisors, idle, complaints) = Default::default();
        let mut pool =
            Pool { spool, nursery, supervisors, idle, first_own: next_number, next_number, mouth, ear, complaints };
        let mut records = Vec::new();
        for number in numbers {
            let (record, orders) = match pool.greet(number).await? {
                Some((record, reader, writer)) => (record, Some(pool.listen(number, reader, writer))),
                None => {
                    let _ = pool.mouth.send((number, None));
                    (pool.last_record(number, None), None)
                }
            };
            let held = record.ended.iter().map(|report| (report.run, report.step)).chain(record.current).collect();
            let orders = orders.filter(|_| record.current.is_some());
            pool.supervisors.insert(number, Supervisor { orders, step: record.current, held, ..Default::default() });
            records.push((number, record));
        }
        match pool.create() {
            Ok(spare) => pool.idle.push_back((spare, Instant::now())),
            Err(error) => tracing::error!("cannot start a supervisor: {error}"),
        }
        Ok((pool, records))
    }

    pub fn start(&mut self, plan: Plan) -> io::Result<Number> {
        let free = |number| self.supervisors.get(number).is_some_and(|idle| idle.held.len() < MOST_HELD);
        let reused = self.idle.iter().rposition(|(number, _)| free(number)).and_then(|place| self.idle.remove(place));
        let number = reused.map_or_else(|| self.create(), |(number, _)| Ok(number))?;
        let supervisor = self.supervisors.entry(number).or_default();
        supervisor.step = Some((plan.run, plan.step));
        supervisor.held.push((plan.run, plan.step));
        let forget = std::mem::take(&mut supervisor.forgotten);
        self.send(number, Order::Start { plan: Box::new(plan), forget });
        Ok(number)
    }

    /// A supervisor that does not get it is gone, which is heard of by itself.
    pub fn send(&self, number: Number, order: Order) {
        if let Some(orders) = self.supervisors.get(&number).and_then(|supervisor| supervisor.orders.as_ref()) {
            let _ = orders.send(order);
        }
    }

    /// Gives a supervisor a connection for its step.
    pub fn hand_over(&self, number: Number, connection: BorrowedFd) -> io::Result<()> {
        self.spool.folder(number).leave_at_door(connection).map(|()| self.send(number, Order::Answer))
    }

    pub fn forget(&mut self, number: Number, step: (RunId, StepId)) {
        if let Some(supervisor) = self.supervisors.get_mut(&number) {
            supervisor.held.retain(|&held| held != step);
            supervisor.forgotten.push(step);
            self.remove_if_spent(number);
        }
    }

    /// Safe to cancel.
    pub async fn news(&mut self) -> News {
        loop {
            let retirement = self.idle.front().filter(|_| self.idle.len() > 1).map(|(_, since)| *since + IDLE_LIFE);
            tokio::select! {
                biased;
                Some((number, record)) = self.ear.recv() => {
                    if let Some(news) = self.digest(number, record) {
                        return news;
                    }
                }
                () = sleep_until(retirement.unwrap_or_else(Instant::now)), if retirement.is_some() => {
                    let retired = self.idle.pop_front().and_then(|(number, _)| self.supervisors.get_mut(&number));
                    retired.into_iter().for_each(|supervisor| supervisor.orders = None);
                }
            }
        }
    }

    fn digest(&mut self, number: Number, record: Option<Record>) -> Option<News> {
        let supervisor = self.supervisors.get_mut(&number)?;
        let Some(record) = record else {
            (supervisor.gone, supervisor.orders) = (true, None);
            let step = supervisor.step.take();
            if let Some(words) = self.spool.folder(number).last_words() {
                tracing::error!("a supervisor failed: {words}");
            }
            self.idle.retain(|(idle, _)| *idle != number);
            let news = step.map(|step| News { step, record: self.last_record(number, Some(step)), last: true });
            self.remove_if_spent(number);
            return news;
        };
        let step = supervisor.step?;
        if let Some(peer) = record.refused {
            self.complaints
                .log(peer, format_args!("refused {peer} for {}.{}: that is not the step's key", step.0.job, step.1));
            return None;
        }
        if record.current.is_none() {
            supervisor.step = None;
            if number >= self.first_own {
                self.idle.push_back((number, Instant::now()));
            } else {
                supervisor.orders = None;
            }
        }
        Some(News { step, record, last: false })
    }

    /// If it cannot be read, the step that the supervisor was given may have run, and so may others.
    fn last_record(&mut self, number: Number, current: Option<(RunId, StepId)>) -> Record {
        let folder = self.spool.folder(number);
        folder.record().unwrap_or_else(|error| {
            tracing::error!("cannot read the record in {}: {error}", folder.path().display());
            if let Err(error) = self.spool.reincarnate() {
                tracing::error!("cannot write in the spool folder: {error}");
            }
            Record { current, ..Record::default() }
        })
    }

    fn remove_if_spent(&mut self, number: Number) {
        if self.supervisors.get(&number).is_some_and(|supervisor| supervisor.gone && supervisor.held.is_empty()) {
            self.supervisors.remove(&number);
            let folder = self.spool.folder(number);
            if let Err(error) = folder.remove() {
                tracing::warn!("cannot remove {}: {error}", folder.path().display());
            }
        }
    }

    fn create(&mut self) -> io::Result<Number> {
        let number = self.next_number;
        self.next_number += 1;
        let folder = self.spool.folder(number);
        let (reader, writer) = self.nursery.supervisor(&folder).and_then(halves).map_err(|error| {
            let _ = folder.remove();
            io::Error::new(error.kind(), format!("{}: {error}", folder.path().display()))
        })?;
        let orders = Some(self.listen(number, reader, writer));
        self.supervisors.insert(number, Supervisor { orders, ..Default::default() });
        Ok(number)
    }

    /// `None` if the supervisor is gone. One that is slow is waited for, since it may yet start a job.
    async fn greet(&self, number: Number) -> io::Result<Option<(Record, Reader, Writer)>> {
        let folder = self.spool.folder(number);
        let (mut reader, writer) = match folder.connect() {
            Err(error) if matches!(error.kind(), io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound) => {
                return Ok(None);
            }
            stream => halves(stream?)?,
        };
        loop {
            match timeout(Duration::from_secs(10), reader.receive()).await {
                Ok(record) => return Ok(record.ok().map(|record| (record, reader, writer))),
                Err(_) => tracing::warn!("waiting for the supervisor of {}; is it stopped?", folder.path().display()),
            }
        }
    }

    /// Dropping the sender hangs up, which retires the supervisor.
    fn listen(&self, number: Number, mut reader: Reader, mut writer: Writer) -> UnboundedSender<Order> {
        let (orders, mut queue) = mpsc::unbounded_channel::<Order>();
        let mouth = self.mouth.clone();
        tokio::spawn(async move {
            while let Some(order) = queue.recv().await
                && writer.send(&order).await.is_ok()
            {}
        });
        tokio::spawn(async move {
            while let Ok(record) = reader.receive().await {
                let _ = mouth.send((number, Some(record)));
            }
            let _ = mouth.send((number, None));
        });
        orders
    }
}

fn halves(stream: UnixStream) -> io::Result<(Reader, Writer)> {
    stream.set_nonblocking(true)?;
    let (reading, writing) = tokio::net::UnixStream::from_std(stream)?.into_split();
    Ok((Reader::new(reading), Writer::new(writing)))
}
