//! What some number of a step's tasks take of one node, and what the node lacks for more.

use drover_model::allocation::Share;
use drover_model::shape::{Memory, Shape};
use drover_model::{Code, IndexSet, Mebibytes, Refusal, Text};

use super::{Fit, Room};

/// The first thing that a node lacks for some number of tasks.
pub(super) enum Lack {
    Tasks,
    Cpus,
    Memory { asked: Mebibytes, held: Mebibytes },
    Gres(Text),
}

impl Fit<'_> {
    /// The job's, unless the step's tasks are wider already, as by the job's variables.
    pub(super) fn widening(&self) -> u32 {
        let width = |shape: &Shape| shape.cpus_per_task.unwrap_or(1);
        if width(self.shape) > width(self.job_shape) { 1 } else { self.job.widening(self.job_shape) }
    }

    /// Of each core.
    pub(super) fn threads_used(&self, room: &Room) -> u32 {
        self.shape.threads_per_core.or(self.job_shape.threads_per_core).unwrap_or(room.grain).clamp(1, room.grain)
    }

    /// The most tasks that the room can take.
    pub(super) fn capacity(&self, room: &Room) -> u32 {
        let fits = |tasks| self.share(room, tasks, &mut self.one_each(), 0).is_ok();
        let (mut low, mut high) = (0, self.shape.tasks_per_node.unwrap_or(u32::MAX).min(self.most));
        while low < high {
            let middle = high - (high - low) / 2;
            (low, high) = if fits(middle) { (middle, high) } else { (low, middle - 1) };
        }
        low
    }

    fn one_each(&self) -> Vec<u64> {
        self.shape.gres.iter().map(|asked| asked.count.min(1)).collect()
    }

    pub(super) fn why_not(&self, room: &Room, tasks: u32) -> Refusal {
        self.refusal(room, tasks, self.share(room, tasks, &mut self.one_each(), 0).err().unwrap_or(Lack::Cpus))
    }

    pub(super) fn refusal(&self, room: &Room, tasks: u32, lack: Lack) -> Refusal {
        let name = room.name;
        match lack {
            Lack::Tasks => Code::BadTaskCount
                .because(format!("the step needs more tasks on {name} than MaxTasksPerNode={}", self.most)),
            Lack::Cpus => Code::TooManyCpus.because(format!(
                "the job has {} CPUs on {}, too few for {} tasks of {} each",
                self.job.cpu_count(),
                self.job.node_list,
                self.shape.tasks.unwrap_or(tasks),
                self.shape.cpus_per_task.unwrap_or(1),
            )),
            Lack::Memory { asked, held } => {
                Code::BadMemory.because(format!("the step asks for {asked} on {name}, and the job has {held}"))
            }
            Lack::Gres(gres) => Code::BadGres.because(format!("the job has too little {gres} on {name}")),
        }
    }

    /// `per_job` holds what is left of each request per job, of which `later` nodes are still to get one each.
    pub(super) fn share(&self, room: &Room, tasks: u32, per_job: &mut [u64], later: u64) -> Result<Share, Lack> {
        if tasks > self.most {
            return Err(Lack::Tasks);
        }
        let (shape, free) = (self.shape, &room.free);
        let gres = self.gres(room, tasks, per_job, later).map_err(Lack::Gres)?;
        let gpus: u64 = gres.iter().filter(|held| held.name == "gpu").map(|held| held.count).sum();

        let for_tasks = u64::from(tasks) * u64::from(shape.cpus_per_task.unwrap_or(1));
        let busy = for_tasks.max(gpus.saturating_mul(shape.cpus_per_gpu.unwrap_or(0).into()));
        let wanted = busy.div_ceil(self.threads_used(room).into()).saturating_mul(room.grain.into());
        let held = room.whole.cpus.len();
        let apart = shape.tasks_per_core.map_or(0, |each| tasks.div_ceil(each.max(1)).saturating_mul(room.grain));
        let widened = wanted.saturating_mul(self.widening().into());
        let count = if self.request.exact { widened.max(apart.into()).min(held) } else { held };
        if free.cpus.len() < count || wanted.max(apart.into()) > held && !shape.overcommit {
            return Err(Lack::Cpus);
        }
        let cpus: IndexSet = free.cpus.iter().take(count as usize).collect();

        let threads = count.div_ceil(room.grain.into()) * u64::from(self.threads_used(room));
        let threads =
            if self.request.exact { threads.min(busy.saturating_mul(self.widening().into())) } else { threads };
        let memory = match shape.memory.or(self.job.memory.filter(|memory| matches!(memory, Memory::PerCpu(_)))) {
            // The job's own, which may come by its variables. It got that only for the threads that it uses.
            Some(memory @ Memory::PerCpu(each)) if self.job.memory == Some(memory) => {
                each.times(threads).min(room.whole.memory)
            }
            Some(Memory::PerCpu(each)) => each.times(threads),
            Some(Memory::PerGpu(each)) => each.times(gpus),
            Some(Memory::PerNode(amount)) if amount.0 > 0 => amount,
            _ => room.whole.memory,
        };
        if self.select.memory && shape.memory.is_some() && room.whole.memory.0 > 0 && memory > free.memory {
            return Err(Lack::Memory { asked: memory, held: room.whole.memory });
        }
        Ok(Share {
            node: free.node,
            cpus,
            memory,
            tasks,
            gres,
            tenancy: free.tenancy,
            channel: free.channel,
            idle_threads: None,
        })
    }
}
