//! Which of a step's GPUs on a node each task sees.

use drover_model::IndexSet;
use minicbor::{Decode, Encode};

/// The numbers in a map or a mask count the step's GPUs on the node.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum GpuBinding {
    /// `per_task:N` and `--gpus-per-task`.
    #[n(0)]
    PerTask(#[n(0)] u32),
    /// `single:N` and `--ntasks-per-gpu`: this many tasks share each.
    #[n(1)]
    Single(#[n(0)] u32),
    /// `map_gpu` and `mask_gpu`: one entry for each task in turn, round and round.
    #[n(2)]
    Listed(#[n(0)] Vec<IndexSet>),
    /// Those near the task's CPUs, which are known only once it is bound.
    #[n(3)]
    Closest,
}

impl GpuBinding {
    /// The devices, among `held`, of the task at `place` on its node.
    pub fn devices(&self, held: &IndexSet, place: usize) -> IndexSet {
        let held: Vec<_> = held.iter().collect();
        let nth = |number: usize| held.get(number.checked_rem(held.len())?).copied();
        match self {
            GpuBinding::Closest => held.iter().copied().collect(),
            GpuBinding::PerTask(count) => {
                let count = held.len().min(*count as usize);
                (0..count).filter_map(|offset| nth(place * count + offset)).collect()
            }
            GpuBinding::Single(tasks) => nth(place / (*tasks).max(1) as usize).into_iter().collect(),
            GpuBinding::Listed(entries) => {
                let entry = place.checked_rem(entries.len()).map(|turn| &entries[turn]);
                let wanted = |number: &u32| entry.is_some_and(|entry| entry.contains(*number));
                (0..).zip(&held).filter(|(number, _)| wanted(number)).map(|(_, &device)| device).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_take_the_steps_devices_in_turn() {
        let seen = |binding: GpuBinding| [0, 1, 2].map(|place| binding.devices(&(4..=7).into(), place).to_string());
        assert_eq!(seen(GpuBinding::PerTask(2)), ["4-5", "6-7", "4-5"]);
        assert_eq!(seen(GpuBinding::Single(2)), ["4", "4", "5"]);
        assert_eq!(seen(GpuBinding::Listed(vec![1.into(), (2..=9).into()])), ["5", "6-7", "5"]);
        assert!(GpuBinding::PerTask(1).devices(&IndexSet::default(), 3).is_empty());
    }
}
