//! Fits a step into what its job holds: picks its nodes, and deals its tasks out to them.

mod gres;
mod room;
mod share;

use drover_model::allocation::{Allocation, Share};
use drover_model::config::Select;
use drover_model::job::Run;
use drover_model::parallel::StepRequest;
use drover_model::shape::{Dealing, Per, Shape};
use drover_model::{Code, Refusal, Text, hostlist};
use room::{Room, take_out};

use crate::State;

impl State {
    /// The step's shares and their host list. `Code::NodesBusy` means that it fits once other steps have ended.
    pub(crate) fn fit_step(
        &self,
        job_shape: &Shape,
        run: &Run,
        request: &StepRequest,
    ) -> Result<(Vec<Share>, Text), Refusal> {
        let names = hostlist::expand(&run.allocation.node_list).map_err(|bad| Code::UnknownNode.because(bad))?;
        let fit = Fit {
            request,
            shape: &request.shape,
            job: &run.allocation,
            job_shape,
            select: self.layout().select(self.partition(&run.allocation.partition).map(|it| &**it)),
            most: self.config.scheduling.max_tasks_per_node,
        };
        let mut rooms = fit.rooms(self, &names)?;
        let unshared = fit.deal(&rooms);
        if unshared.is_err()
            && let Some(shape) = in_any_layout(&request.shape)
        {
            return self.fit_step(job_shape, run, &StepRequest { shape, ..request.clone() });
        }
        let unshared = unshared?;
        let taken = take_out(&mut rooms, run);
        if request.origin.overlap || !taken {
            return Ok(unshared);
        }
        fit.deal(&rooms)
            .map_err(|_| Code::NodesBusy.because("other steps of the job hold what it needs; --overlap shares it"))
    }
}

/// The same tasks without their count per node, which gives way where the job's CPUs lie otherwise.
fn in_any_layout(shape: &Shape) -> Option<Shape> {
    let each = shape.tasks_per_node?;
    let tasks = shape.tasks.or_else(|| shape.nodes.as_ref()?.only()?.checked_mul(each))?;
    Some(Shape { tasks: Some(tasks), tasks_per_node: None, ..shape.clone() })
}

struct Fit<'a> {
    request: &'a StepRequest,
    shape: &'a Shape,
    job: &'a Allocation,
    job_shape: &'a Shape,
    select: Select,
    /// `MaxTasksPerNode`.
    most: u32,
}

impl Fit<'_> {
    fn deal(&self, rooms: &[Room]) -> Result<(Vec<Share>, Text), Refusal> {
        let capacities: Vec<u32> = rooms.iter().map(|room| self.capacity(room)).collect();
        let counts = match self.dealing() {
            Some(Dealing::Arbitrary) => rooms.iter().map(|room| room.named).collect(),
            _ => self.count_tasks(rooms, &capacities)?,
        };
        let used: Vec<_> = rooms.iter().zip(counts).filter(|&(_, tasks)| tasks > 0).collect();
        let mut per_job: Vec<u64> = self.shape.gres.iter().map(|asked| asked.count).collect();
        let mut shares = Vec::with_capacity(used.len());
        for (place, &(room, tasks)) in used.iter().enumerate() {
            let later = (used.len() - place - 1) as u64;
            shares.push(self.share(room, tasks, &mut per_job, later).map_err(|lack| self.refusal(room, tasks, lack))?);
        }
        if let Some((asked, _)) =
            self.shape.gres.iter().zip(per_job).find(|(asked, left)| asked.per == Per::Job && *left > 0)
        {
            return Err(
                Code::BadGres.because(format!("the step's nodes hold fewer than {} of {}", asked.count, asked.name))
            );
        }
        if shares.is_empty() {
            return Err(Code::BadNodeCount.because("the step names no node"));
        }
        Ok((shares, hostlist::fold(used.iter().map(|(room, _)| room.name)).into()))
    }

    fn dealing(&self) -> Option<Dealing> {
        self.shape.distribution.as_ref()?.nodes
    }

    /// The number of tasks for each room.
    fn count_tasks(&self, rooms: &[Room], capacities: &[u32]) -> Result<Vec<u32>, Refusal> {
        let shape = self.shape;
        let packs_anyway = self.select.pack_nodes && self.dealing().is_none_or(|dealing| dealing == Dealing::Block);
        let pack = shape.distribution.as_ref().and_then(|distribution| distribution.pack).unwrap_or(packs_anyway);
        let named = rooms.iter().filter(|room| room.named > 0).count() as u32;
        let asked = shape.nodes.as_ref().and_then(|counts| counts.first().zip(counts.last()));
        let asked = asked.filter(|_| !(pack && self.request.inherits_nodes && shape.tasks.is_some()));
        let (least, most) = asked.unwrap_or(match (named, shape.tasks) {
            (0, Some(_)) if pack => (1, u32::MAX),
            (0, _) => (rooms.len().max(1) as u32, u32::MAX),
            (named, _) => (named, named),
        });
        let (least, most) = (least.min(shape.tasks.unwrap_or(u32::MAX)), most.min(shape.tasks.unwrap_or(u32::MAX)));
        if least as usize > rooms.len() {
            return Err(
                Code::BadNodeCount.because(format!("the step asks for {least} nodes, and the job has {}", rooms.len()))
            );
        }
        // Named nodes come first; where more are named than wanted, any of them will do.
        let mut order: Vec<usize> = (0..rooms.len()).filter(|&place| named <= most || rooms[place].named > 0).collect();
        order.sort_by_key(|&place| rooms[place].named == 0);
        let needed = |room: &Room| if shape.tasks.is_some() { 1 } else { self.tasks_unless_told(room) };
        let (mut chosen, mut room_for) = (Vec::new(), 0u64);
        for place in order {
            let enough =
                shape.tasks.map_or(asked.is_none(), |tasks| room_for >= tasks.into()) && chosen.len() as u32 >= least;
            let must = rooms[place].named > 0 && named <= most;
            if chosen.len() as u32 >= most || enough && !must {
                break;
            }
            if capacities[place] >= needed(&rooms[place]) {
                chosen.push(place);
                room_for += u64::from(capacities[place]);
            } else if must {
                return Err(self.why_not(&rooms[place], needed(&rooms[place])));
            }
        }
        if (chosen.len() as u32) < least || shape.tasks.is_some_and(|tasks| room_for < tasks.into()) {
            let tightest = rooms.iter().zip(capacities).min_by_key(|(_, capacity)| **capacity);
            return Err(tightest.map_or(Code::BadNodeCount.into(), |(room, &capacity)| {
                self.why_not(room, needed(room).max(capacity + 1))
            }));
        }
        chosen.sort_unstable();
        let mut counts = vec![0; rooms.len()];
        let Some(tasks) = shape.tasks else {
            chosen.into_iter().for_each(|place| counts[place] = needed(&rooms[place]));
            return Ok(counts);
        };

        let turn = match self.dealing() {
            _ if pack => u32::MAX,
            Some(Dealing::Plane(size)) => size.max(1),
            _ => 1,
        };
        let mut left = u64::from(tasks);
        // Every chosen node gets a task, however large a turn is.
        let mut unserved = chosen.len() as u64;
        while left > 0 {
            // No node's CPUs are overcommitted while another has some to spare.
            let has_spare = |place: usize, count: u32| {
                count < capacities[place].min(rooms[place].whole.cpu_count() / shape.cpus_per_task.unwrap_or(1).max(1))
            };
            let spare_first = turn == 1 && unserved == 0 && chosen.iter().any(|&place| has_spare(place, counts[place]));
            for &place in &chosen {
                if spare_first && !has_spare(place, counts[place]) {
                    continue;
                }
                unserved = unserved.saturating_sub(1);
                let dealt = u64::from(turn.min(capacities[place] - counts[place])).min(left.saturating_sub(unserved));
                counts[place] += dealt as u32;
                left -= dealt;
            }
        }
        Ok(counts)
    }

    /// Without a count of tasks, `-c` asks for as many as the job's CPUs hold.
    fn tasks_unless_told(&self, room: &Room) -> u32 {
        let shape = self.shape;
        let width = shape.cpus_per_task.filter(|_| shape.gres.iter().all(|asked| asked.per != Per::Task));
        let cores = room.whole.cpu_count().div_ceil(room.grain);
        let most = cores.saturating_mul(shape.tasks_per_core.unwrap_or(u32::MAX)).min(self.most);
        let fitting = |width: u32| (cores * self.threads_used(room)).checked_div(width.saturating_mul(self.widening()));
        let filling = width.and_then(fitting).map(|tasks| tasks.min(most));
        shape.tasks_per_node.or(filling).unwrap_or(1).max(1)
    }
}
