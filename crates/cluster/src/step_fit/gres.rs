//! The generic resources that a step gets on one node.

use drover_model::Text;
use drover_model::allocation::{GresShare, Share, Tenancy};
use drover_model::shape::{GresRequest, Per, Sharing};

use super::{Fit, Room};

impl Fit<'_> {
    /// What the step gets without naming it. A job that has a node to itself holds all that is there, and passes on what
    /// it asked for.
    pub(super) fn heritage(&self, whole: &Share) -> Vec<GresShare> {
        let mut passed = Vec::new();
        let holds_all = whole.tenancy == Tenancy::Node || self.job_shape.sharing == Some(Sharing::Exclusive);
        if !holds_all || self.request.interactive || self.job_shape.tasks_per_gpu.is_some() {
            passed.clone_from(&whole.gres);
        } else {
            let requests = &self.job_shape.gres;
            // Beside a count for each node or task, a total only says how many of those there are.
            let is_divided = |total: &GresRequest| {
                requests.iter().any(|it| it.per != Per::Job && (&it.name, &it.kind) == (&total.name, &total.kind))
            };
            for asked in requests.iter().filter(|asked| asked.per != Per::Job || !is_divided(asked)) {
                top_up(&mut passed, asked, asked.on_node(self.job_shape, whole.tasks), &whole.gres);
            }
        }
        passed.retain(|held| !self.request.no_gres && self.shape.gres.iter().all(|asked| asked.name != held.name));
        passed
    }

    /// The arguments are those of [`Fit::share`]. The error names what the room has too little of.
    pub(super) fn gres(
        &self,
        room: &Room,
        tasks: u32,
        per_job: &mut [u64],
        later: u64,
    ) -> Result<Vec<GresShare>, Text> {
        let (mut gres, free) = (room.heritage.clone(), &room.free.gres);
        for (asked, left) in self.shape.gres.iter().zip(per_job) {
            let count = match asked.per {
                Per::Job => count_of(asked, free).min(left.saturating_sub(later)).max((*left).min(1)),
                _ => asked.on_node(self.shape, tasks),
            };
            *left = left.saturating_sub(count);
            top_up(&mut gres, asked, count, free);
            if count_of(asked, &gres) < count {
                return Err(asked.name.clone());
            }
        }
        Ok(gres)
    }
}

fn matches(asked: &GresRequest, held: &GresShare) -> bool {
    asked.name == held.name && (asked.kind.is_none() || asked.kind == held.kind)
}

fn count_of(asked: &GresRequest, among: &[GresShare]) -> u64 {
    among.iter().filter(|held| matches(asked, held)).map(|held| held.count).sum()
}

/// Brings `taken` up to `count`, as far as `free` goes. So two requests for the same thing, as for each node and for each
/// task, do not add up.
fn top_up(taken: &mut Vec<GresShare>, asked: &GresRequest, mut count: u64, free: &[GresShare]) {
    if count <= count_of(asked, taken) {
        return;
    }
    taken.retain(|held| !matches(asked, held));
    for held in free.iter().filter(|held| matches(asked, held)) {
        let some = held.count.min(count);
        count -= some;
        if some > 0 {
            taken.push(GresShare {
                count: some,
                devices: held.devices.iter().take(some as usize).collect(),
                ..held.clone()
            });
        }
    }
}
