//! The server's side of PMI-1 and PMI-2 for one node's ranks, without I/O.

mod command;
mod mapping;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use command::Version::{One, Two};
pub use command::{Command, Reader};

use crate::World;
use crate::protocol::Abort;

/// These two count the NUL that a client adds.
const KEY_BYTES: usize = 64;
const VALUE_BYTES: usize = 1024;
const NAME_BYTES: usize = 256;
/// What one node's ranks may put between two fences, which keeps its part of a round within one message.
const PUT_BYTES: usize = 16 << 20;
const MAPPING: &str = "PMI_process_mapping";

/// The number of a connection.
pub type Client = u64;
pub type Pairs = Vec<(String, String)>;

/// What a supervisor says on a connection before a task inherits it.
pub fn introduction(rank: u32) -> String {
    Command::new(One, "introduce").with("pmiid", rank).to_text()
}

#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Reply(Client, Command),
    Joined(u32),
    Finalized(u32),
    Aborted(Abort),
    /// Every local rank waits for [`Exchange::fenced`], having put these since the last.
    Fence(Pairs),
}

pub struct Exchange<'a> {
    world: &'a World,
    local_size: usize,
    ranks: HashMap<Client, u32>,
    values: HashMap<String, String>,
    unshared: Pairs,
    put_bytes: usize,
    /// By rank, the replies that the end of the fence releases.
    in_fence: BTreeMap<u32, Effect>,
    node_attributes: HashMap<String, String>,
    /// The ranks that share those. One that comes again begins a script's next program, which must not see them.
    sharing: HashSet<u32>,
    /// Requests for node attributes that nobody has put yet.
    waiting: BTreeMap<Client, Command>,
    effects: Vec<Effect>,
}

impl Exchange<'_> {
    pub fn new(world: &World) -> Exchange<'_> {
        Exchange {
            world,
            local_size: world.local_ranks().count(),
            ranks: HashMap::new(),
            values: mapping::describe(&world.nodes).map(|text| (MAPPING.into(), text)).into_iter().collect(),
            unshared: Vec::new(),
            put_bytes: 0,
            in_fence: BTreeMap::new(),
            node_attributes: HashMap::new(),
            sharing: HashSet::new(),
            waiting: BTreeMap::new(),
            effects: Vec::new(),
        }
    }

    /// An error says how the client broke the protocol.
    pub fn handle(&mut self, client: Client, request: &Command) -> Result<Vec<Effect>, String> {
        let reply = match request.version {
            One => self.version_one(client, request)?,
            Two => self.version_two(client, request)?,
        };
        self.effects.extend(reply.map(|reply| Effect::Reply(client, reply)));
        Ok(mem::take(&mut self.effects))
    }

    /// Takes what all nodes brought to the fence.
    pub fn fenced(&mut self, pairs: Pairs) -> Vec<Effect> {
        self.values.extend(pairs);
        self.put_bytes = 0;
        mem::take(&mut self.in_fence).into_values().collect()
    }

    pub fn closed(&mut self, client: Client) {
        self.ranks.remove(&client);
        self.waiting.remove(&client);
    }

    fn version_one(&mut self, client: Client, request: &Command) -> Result<Option<Command>, String> {
        let done = |name| Command::new(One, name).with("rc", 0);
        let failed = |name, why| Command::new(One, name).with("rc", -1).with("msg", why);
        Ok(Some(match request.name() {
            "introduce" => return self.identify(client, request.get("pmiid")).map(|_| None),
            "initack" => {
                let rank = self.identify(client, request.get("pmiid"))?;
                let set = |key, value| Command::new(One, "set").with(key, value);
                let replies = [Command::new(One, "initack"), set("size", self.world.size()), set("rank", rank)];
                self.effects.extend(replies.map(|reply| Effect::Reply(client, reply)));
                set("debug", 0)
            }
            "init" if request.asks_for_version_two() => greeting(2, 0),
            "init" => {
                self.effects.push(Effect::Joined(self.rank(client)?));
                greeting(1, 1)
            }
            "get_maxes" => {
                let maxes = done("maxes").with("kvsname_max", NAME_BYTES);
                maxes.with("keylen_max", KEY_BYTES).with("vallen_max", VALUE_BYTES)
            }
            "get_appnum" => done("appnum").with("appnum", 0),
            "get_universe_size" => done("universe_size").with("size", self.world.size()),
            "get_my_kvsname" => done("my_kvsname").with("kvsname", &self.world.name),
            "put" => self.put(request).map(|()| done("put_result"))?,
            "get" => match self.values.get(field(request, "key")?) {
                Some(value) => done("get_result").with("value", value),
                None => failed("get_result", "key_not_found"),
            },
            "barrier_in" => return self.enter_fence(client, done("barrier_out")).map(|()| None),
            "finalize" => self.finalize(client).map(|()| done("finalize_ack"))?,
            "abort" => return self.abort(client, request).map(|()| None),
            // Several programs are spawned in as many commands, with one reply.
            "spawn" if request.get("spawnssofar") != request.get("totspawns") => return Ok(None),
            "spawn" => failed("spawn_result", "needs_mpirun"),
            "publish_name" => failed("publish_result", "needs_mpirun"),
            "unpublish_name" => failed("unpublish_result", "needs_mpirun"),
            "lookup_name" => failed("lookup_result", "needs_mpirun"),
            name => return Err(format!("{name:.40?} is not a command of PMI-1")),
        }))
    }

    fn version_two(&mut self, client: Client, request: &Command) -> Result<Option<Command>, String> {
        let done = response(request, 0);
        Ok(Some(match request.name() {
            "fullinit" => {
                // These carry `PMI_ID` and `PMI_RANK`.
                let claim = request.get("srcid").or(request.get("pmirank"));
                let rank = self.rank(client).or_else(|_| self.identify(client, claim))?;
                if !self.sharing.insert(rank) {
                    (self.sharing, self.node_attributes) = ([rank].into(), HashMap::new());
                }
                self.effects.push(Effect::Joined(rank));
                let versions = done.with("pmi-version", 2).with("pmi-subversion", 0);
                let place = versions.with("rank", rank).with("size", self.world.size()).with("appnum", 0);
                place.with("debugged", "FALSE").with("pmiverbose", "FALSE")
            }
            "job-getid" => done.with("jobid", &self.world.name),
            "kvs-put" => self.put(request).map(|()| done)?,
            "kvs-get" => found(request, self.values.get(field(request, "key")?)),
            "kvs-fence" => return self.enter_fence(client, done).map(|()| None),
            "info-getjobattr" => match field(request, "key")? {
                "universeSize" => found(request, Some(&self.world.size().to_string())),
                key => found(request, self.values.get(key).filter(|_| key == MAPPING)),
            },
            "info-putnodeattr" => self.put_node_attribute(request).map(|()| done)?,
            "info-getnodeattr" => {
                let value = self.node_attributes.get(field(request, "key")?);
                if value.is_none() && request.get("wait").is_some_and(|wait| wait.eq_ignore_ascii_case("true")) {
                    self.waiting.insert(client, request.clone());
                    return Ok(None);
                }
                found(request, value)
            }
            "finalize" => self.finalize(client).map(|()| done)?,
            "abort" => return self.abort(client, request).map(|()| None),
            _ => response(request, 1).with("errmsg", "srun does not offer this: use mpirun"),
        }))
    }

    fn identify(&mut self, client: Client, claim: Option<&str>) -> Result<u32, String> {
        let claim = claim.unwrap_or_default();
        let rank = claim.parse().ok().filter(|&rank| self.world.is_local(rank));
        let rank = rank.ok_or_else(|| format!("{claim:.40?} is not a rank on this node"))?;
        self.ranks.insert(client, rank);
        Ok(rank)
    }

    fn rank(&self, client: Client) -> Result<u32, String> {
        self.ranks.get(&client).copied().ok_or_else(|| "it has not said which rank it is".into())
    }

    fn pair(&mut self, request: &Command) -> Result<(String, String), String> {
        let (key, value) = (field(request, "key")?, field(request, "value")?);
        if key.len() > KEY_BYTES || value.len() > VALUE_BYTES {
            return Err(format!("a key may have {KEY_BYTES} bytes and a value {VALUE_BYTES}, and {key:.64?} has more"));
        }
        self.put_bytes += KEY_BYTES + value.len();
        if self.put_bytes > PUT_BYTES {
            return Err(format!("one node's ranks may put {PUT_BYTES} bytes between two fences"));
        }
        Ok((key.to_owned(), value.to_owned()))
    }

    fn put(&mut self, request: &Command) -> Result<(), String> {
        let (key, value) = self.pair(request)?;
        self.values.insert(key.clone(), value.clone());
        self.unshared.push((key, value));
        Ok(())
    }

    fn put_node_attribute(&mut self, request: &Command) -> Result<(), String> {
        let (key, value) = self.pair(request)?;
        let answered = self.waiting.extract_if(.., |_, wish| wish.get("key") == Some(&key));
        self.effects.extend(answered.map(|(client, wish)| Effect::Reply(client, found(&wish, Some(&value)))));
        self.node_attributes.insert(key, value);
        Ok(())
    }

    fn enter_fence(&mut self, client: Client, reply: Command) -> Result<(), String> {
        if self.in_fence.insert(self.rank(client)?, Effect::Reply(client, reply)).is_some() {
            return Err("its rank is in the fence already".into());
        }
        if self.in_fence.len() == self.local_size {
            self.effects.push(Effect::Fence(mem::take(&mut self.unshared)));
        }
        Ok(())
    }

    fn finalize(&mut self, client: Client) -> Result<(), String> {
        self.rank(client).map(|rank| self.effects.push(Effect::Finalized(rank)))
    }

    fn abort(&mut self, client: Client, request: &Command) -> Result<(), String> {
        // Version 2 began without a field for the code, so MPICH has it only in "MPI_Abort(comm, 7) - process 1".
        let in_message = || request.get("msg")?.split_once("MPI_Abort(")?.1.split([',', ')']).nth(1);
        let code = request.get("exitcode").or_else(in_message).and_then(|code| code.trim().parse().ok());
        self.effects.push(Effect::Aborted(Abort::called_by(self.rank(client)?, code.unwrap_or(1))));
        Ok(())
    }
}

fn field<'a>(request: &'a Command, key: &str) -> Result<&'a str, String> {
    request.get(key).ok_or_else(|| format!("its {} has no {key}", request.name()))
}

fn greeting(version: u8, subversion: u8) -> Command {
    Command::new(One, "response_to_init").with("pmi_version", version).with("pmi_subversion", subversion).with("rc", 0)
}

fn response(request: &Command, code: u8) -> Command {
    let reply = Command::new(Two, format_args!("{}-response", request.name()));
    request.get("thrid").into_iter().fold(reply, |reply, thread| reply.with("thrid", thread)).with("rc", code)
}

fn found(request: &Command, value: Option<&String>) -> Command {
    match value {
        Some(value) => response(request, 0).with("found", "TRUE").with("value", value),
        None => response(request, 0).with("found", "FALSE"),
    }
}
