//! The streams to the nodes' agents: who holds which name, instructions out, reports in.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drover_cluster::State;
use drover_daemon::framed::{self, Reader, Writer};
use drover_model::node::Vitals;
use drover_model::run::Instruction;
use drover_model::{Code, NodeIndex, Refusal};
use drover_transport::{Complaints, Pace, Peer, Stream};
use drover_wire::doctor::Checkup;
use drover_wire::node::{FromNode, NodeSettings, ToNode};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::controller::{Controller, lock};

/// How long a newcomer waits for the holder of its name to turn out dead.
const HANDOVER: Duration = Duration::from_secs(2);
/// How long the last words to a node may take.
const FAREWELL: Duration = Duration::from_secs(1);
const PING_SECONDS: u64 = 30;
/// Far more than a node can run jobs.
const MESSAGES_PER_SECOND: u32 = 100_000;

#[derive(Default)]
pub struct Links {
    open: Mutex<HashMap<NodeIndex, Link>>,
    /// Rises when reports have been discarded. A stream from before may have a gap, so it must deliver no more.
    generation: AtomicU64,
    complaints: Complaints<std::net::IpAddr>,
    /// Wakes all who wait whenever the config is pushed.
    pub reconfigured: tokio::sync::Notify,
}

struct Link {
    peer: Peer,
    orders: UnboundedSender<Order>,
    vitals: Option<Vitals>,
    examiners: Vec<oneshot::Sender<Checkup>>,
}

enum Order {
    Send(ToNode),
    /// The config has changed.
    Configure,
    Close,
}

impl Links {
    pub fn instruct(&self, node: NodeIndex, instruction: Instruction) {
        self.send(node, ToNode::Instruction(instruction));
    }

    pub fn send(&self, node: NodeIndex, message: ToNode) {
        if let Some(link) = lock(&self.open).get(&node) {
            let _ = link.orders.send(Order::Send(message));
        }
    }

    pub fn close_where(&self, test: impl Fn(NodeIndex) -> bool) {
        lock(&self.open)
            .iter()
            .filter(|(node, _)| test(**node))
            .for_each(|(_, link)| _ = link.orders.send(Order::Close));
    }

    /// Has the streams of these peers check anew whether they may go on.
    pub fn recheck(&self, test: impl Fn(&Peer) -> bool) {
        lock(&self.open)
            .values()
            .filter(|link| test(&link.peer))
            .for_each(|link| _ = link.orders.send(Order::Configure));
    }

    /// About how many nodes are not connected.
    pub fn missing(&self, state: &State) -> usize {
        state.usage().len().saturating_sub(lock(&self.open).len())
    }

    pub fn enrolled_name(&self, node: NodeIndex) -> Option<String> {
        Some(lock(&self.open).get(&node)?.peer.identity.name.clone())
    }

    pub fn vitals(&self, node: NodeIndex) -> Option<Vitals> {
        lock(&self.open).get(&node)?.vitals
    }

    /// `None` if the node is not connected, or hangs up.
    pub async fn examine(&self, node: NodeIndex) -> Option<Checkup> {
        let (examiner, answer) = oneshot::channel();
        lock(&self.open)
            .get_mut(&node)
            .map(|link| {
                link.examiners.retain(|earlier| !earlier.is_closed());
                link.examiners.push(examiner);
                link.orders.send(Order::Send(ToNode::Examine))
            })?
            .ok()?;
        answer.await.ok()
    }

    pub fn complain(&self, peer: &Peer, cause: &dyn std::fmt::Display) {
        self.complaints.log(peer.address.ip(), format_args!("dropped {peer}: {cause}"));
    }

    pub fn push_config(&self) {
        self.order_all(|| Order::Configure);
        self.reconfigured.notify_waiters();
    }

    pub fn drop_all(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
        self.order_all(|| Order::Close);
    }

    /// Returns once the agents have hung up, or have had their time.
    pub async fn shut_down_agents(&self) {
        self.order_all(|| Order::Send(ToNode::Shutdown));
        let streams: Vec<_> = lock(&self.open).values().map(|link| link.orders.clone()).collect();
        let _ = timeout(FAREWELL, futures_util::future::join_all(streams.iter().map(UnboundedSender::closed))).await;
    }

    /// Refuses the name of a node that is connected. The ping makes the stream of a machine that has rebooted fail, so
    /// that the next try succeeds.
    fn check_free(&self, node: NodeIndex) -> Result<(), String> {
        lock(&self.open).get(&node).map_or(Ok(()), |holder| {
            let _ = holder.orders.send(Order::Send(ToNode::Ping));
            Err(format!(
                "that name is taken by the agent at {}; stop it, or give this one its own -N",
                holder.peer.address
            ))
        })
    }

    /// As [`Links::check_free`], but the holder itself passes.
    pub fn check_own(&self, node: NodeIndex, peer: &Peer) -> Result<(), String> {
        let is_holder = lock(&self.open).get(&node).is_some_and(|holder| holder.peer.is_same_daemon(peer));
        if is_holder { Ok(()) } else { self.check_free(node) }
    }

    async fn claim(&self, node: NodeIndex, peer: &Peer) -> Result<UnboundedReceiver<Order>, Refusal> {
        let holder = lock(&self.open).get(&node).map(|link| (link.orders.clone(), link.peer.is_same_daemon(peer)));
        if let Some((holder, same)) = holder {
            let _ = holder.send(if same { Order::Close } else { Order::Send(ToNode::Ping) });
            let _ = timeout(HANDOVER, holder.closed()).await;
        }
        self.check_free(node).map_err(|cause| Code::Duplicate.because(cause))?;
        let (orders, receiver) = unbounded_channel();
        lock(&self.open).insert(node, Link { peer: peer.clone(), orders, vitals: None, examiners: Vec::new() });
        Ok(receiver)
    }

    fn order_all(&self, order: impl Fn() -> Order) {
        lock(&self.open).values().for_each(|link| _ = link.orders.send(order()));
    }
}

fn unknown(name: &str) -> Refusal {
    Code::UnknownNode
        .because(format!("slurm.conf has no node {name:?}; add it and reconfigure, or start slurmd with -N or -Z"))
}

pub async fn serve(controller: Arc<Controller>, peer: Peer, stream: Stream) {
    let (links, (mut reader, mut writer)) = (&controller.links, framed::split(stream));
    tokio::select! {
        biased;
        () = controller.leading() => {}
        () = reader.hang_up() => return,
    }
    let claimed = async {
        let name = &peer.identity.name;
        let index = controller.view().node_called(name).ok_or_else(|| unknown(name))?.index;
        Ok::<_, Refusal>((index, links.claim(index, &peer).await?))
    };
    let (index, orders) = match claimed.await {
        Ok(claimed) => claimed,
        Err(refusal) => {
            links.complain(&peer, &refusal);
            let _ = timeout(FAREWELL, writer.send(&ToNode::Refused(refusal))).await;
            return;
        }
    };
    let generation = links.generation.load(Ordering::Relaxed);
    let mut session =
        Session { controller: &controller, peer: &peer, index, generation, reader, writer, orders, registered: false };
    let ended = tokio::select! {
        biased;
        ended = session.run() => ended,
        never = crate::health::rounds(&controller, index) => match never {},
    };
    match ended {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => links.complain(&peer, &error),
        _ => tracing::info!("{peer} is disconnected"),
    }
    // The name is free only once this has committed, so that no launch meant for this stream reaches the next one.
    let Session { orders, .. } = session;
    let disconnected = controller.decide(move |decision| {
        decision.node_disconnected(index);
        Ok(())
    });
    let _ = disconnected.await;
    lock(&links.open).remove(&index);
    drop(orders);
}

struct Session<'a> {
    controller: &'a Controller,
    peer: &'a Peer,
    index: NodeIndex,
    generation: u64,
    reader: Reader,
    writer: Writer,
    orders: UnboundedReceiver<Order>,
    registered: bool,
}

impl Session<'_> {
    /// Orders come first, so that all that one commit released leave in one write.
    async fn run(&mut self) -> io::Result<()> {
        self.configure().await?;
        let (mut unflushed, mut heard, mut pinged) = (true, Instant::now(), None);
        let mut pace = Pace::new(MESSAGES_PER_SECOND, MESSAGES_PER_SECOND);
        let mut alarm = std::pin::pin!(tokio::time::sleep(self.patience()));
        loop {
            tokio::select! {
                biased;
                order = self.orders.recv() => {
                    match order {
                        Some(Order::Send(ToNode::Instruction(_))) if !self.registered => {}
                        Some(Order::Send(message)) => self.writer.push(&message),
                        Some(Order::Configure) => self.configure().await?,
                        Some(Order::Close) | None => return Ok(()),
                    }
                    unflushed = true;
                }
                flushed = self.writer.flush(), if unflushed => unflushed = flushed.map(|()| false)?,
                message = self.reader.receive_known() => {
                    heard = Instant::now();
                    self.hear(message?)?;
                    unflushed |= self.writer.queued() > 0;
                    if let Some(wait) = pace.take(heard.into_std()) {
                        tokio::time::sleep(wait).await;
                    }
                }
                () = &mut alarm => {
                    let patient = self.controller.view().config().controller.node_timeout.0 == 0;
                    if pinged.is_some_and(|at| heard < at) && !patient {
                        return Err(io::Error::other(format!("silent for {} s", heard.elapsed().as_secs())));
                    }
                    self.writer.push(&ToNode::Ping);
                    (unflushed, pinged) = (true, Some(Instant::now()));
                    alarm.as_mut().reset(Instant::now() + self.patience());
                }
            }
        }
    }

    /// The time between pings, which is also the time to answer one.
    fn patience(&self) -> Duration {
        Duration::from_secs(match self.controller.view().config().controller.node_timeout.0 {
            0 => PING_SECONDS,
            seconds => (seconds / 5).clamp(1, PING_SECONDS),
        })
    }

    async fn configure(&mut self) -> io::Result<()> {
        let (view, distrust) = (self.controller.view(), self.controller.distrust(self.peer));
        let Some(node) = view.node(self.index).filter(|node| !node.removed && distrust.is_none()) else {
            let refusal = distrust.unwrap_or_else(|| unknown(&self.peer.identity.name));
            let _ = timeout(FAREWELL, self.writer.send(&ToNode::Refused(refusal.clone()))).await;
            return Err(io::Error::other(refusal));
        };
        self.writer.push(&ToNode::Configure(Box::new(NodeSettings {
            cluster_name: view.config().cluster_name.clone(),
            config_version: view.config_version(),
            node: node.config.clone(),
            agent: view.config().agents.clone(),
            no_http: view.config().api.no_http,
        })));
        Ok(())
    }

    fn hear(&mut self, message: FromNode) -> io::Result<()> {
        let (controller, index) = (self.controller, self.index);
        if controller.links.generation.load(Ordering::Relaxed) != self.generation {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match message {
            FromNode::Register { mut report, known } => {
                let address = Some(self.peer.address.ip().to_canonical()).filter(|address| !address.is_loopback());
                report.address = address.map(|address| address.to_string().into());
                tracing::info!("{} is connected, with {} runs", self.peer, known.len());
                controller.tell(move |decision| {
                    decision.node_registered(index, *report, &known);
                    if let Some(node) = decision.node(index)
                        && let Some(shortfall) = decision.memory_shortfall(node)
                    {
                        tracing::warn!("node {} {shortfall}", node.config.name);
                    }
                });
                self.registered = true;
                self.writer.push(&ToNode::Ping);
            }
            FromNode::Report(_) if !self.registered => return Err(io::Error::other("it reported before registering")),
            FromNode::Report(report) => controller.tell(move |decision| decision.report(index, &report)),
            FromNode::Checkup(checkup) => {
                let examiners =
                    lock(&controller.links.open).get_mut(&index).map(|link| std::mem::take(&mut link.examiners));
                examiners.into_iter().flatten().for_each(|examiner| _ = examiner.send(checkup.clone()));
            }
            FromNode::Vitals(vitals) => {
                lock(&controller.links.open).entry(index).and_modify(|link| link.vitals = Some(vitals));
            }
        }
        Ok(())
    }
}
