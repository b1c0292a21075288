//! Which of a node's ranks have come and gone, and when that leaves the others waiting for ever.

use std::collections::BTreeMap;

use drover_model::step::Exit;

use crate::World;
use crate::protocol::Abort;

#[derive(Clone, Copy, Default)]
struct Rank {
    /// A script may run one MPI program after another.
    programs: u32,
    /// Between `MPI_Init` and `MPI_Finalize`.
    inside: bool,
    exit: Option<Exit>,
}

pub struct Roll {
    ranks: BTreeMap<u32, Rank>,
    /// Nobody waits for the only task of a step.
    alone: bool,
}

impl Roll {
    pub fn new(world: &World) -> Roll {
        Roll { ranks: world.local_ranks().map(|rank| (rank, Rank::default())).collect(), alone: world.size() == 1 }
    }

    pub fn joined(&mut self, rank: u32) -> Result<(), Abort> {
        let Some(known) = self.ranks.get_mut(&rank) else { return Ok(()) };
        if known.inside && !self.alone {
            return Err(Abort::failure(format!(
                "task {rank} started an MPI program while its last had not called MPI_Finalize; {APART}"
            )));
        }
        (known.programs, known.inside) = (known.programs + 1, true);
        self.check()
    }

    pub fn finalized(&mut self, rank: u32) {
        self.ranks.entry(rank).and_modify(|known| known.inside = false);
    }

    pub fn ended(&mut self, rank: u32, exit: Exit) -> Result<(), Abort> {
        self.ranks.entry(rank).and_modify(|known| known.exit = Some(exit));
        self.check()
    }

    pub fn all_ended(&self) -> bool {
        self.ranks.values().all(|known| known.exit.is_some())
    }

    fn check(&self) -> Result<(), Abort> {
        let latest = self.ranks.values().map(|known| known.programs).max().unwrap_or(0);
        for (rank, known) in &self.ranks {
            let Some(exit) = known.exit.filter(|_| !self.alone) else { continue };
            let (exit, how) = match exit.signal {
                0 => (Exit { code: exit.code.max(1), signal: 0 }, format!("exited with code {}", exit.code)),
                signal => (exit, format!("was killed by signal {signal}")),
            };
            if known.inside {
                return Err(Abort { exit, cause: format!("task {rank} {how} before MPI_Finalize") });
            }
            if known.programs < latest {
                let cause = format!("task {rank} {how} before MPI_Init, in which others wait for it; {APART}");
                return Err(Abort { exit, cause });
            }
        }
        Ok(())
    }
}

const APART: &str = "if the tasks are not one MPI program, use --mpi=none";

#[cfg(test)]
mod tests {
    use super::*;

    const FINE: Exit = Exit { code: 0, signal: 0 };

    fn roll(nodes: &[u32]) -> Roll {
        Roll::new(&World::of(nodes, 0))
    }

    #[test]
    fn ranks_may_run_programs_in_turn_and_end_at_different_times() {
        let mut roll = roll(&[0, 0]);
        for rank in [0, 1, 0] {
            roll.joined(rank).unwrap();
            roll.finalized(rank);
        }
        roll.ended(0, Exit { code: 3, signal: 0 }).unwrap();
        roll.joined(1).unwrap();
        roll.finalized(1);
        assert!(!roll.all_ended());
        roll.ended(1, FINE).unwrap();
        assert!(roll.all_ended());
    }

    #[test]
    fn a_rank_that_leaves_early_ends_the_step_with_its_status() {
        for (exit, status) in [(FINE, 1), (Exit { code: 5, signal: 0 }, 5), (Exit { code: 0, signal: 11 }, 139)] {
            let mut roll = roll(&[0, 1]);
            roll.joined(0).unwrap();
            assert_eq!(roll.ended(0, exit).unwrap_err().status(), status);
        }
    }

    #[test]
    fn a_rank_that_never_came_is_missed_in_either_order() {
        let (mut first, mut second) = (roll(&[0, 0]), roll(&[0, 0]));
        first.ended(1, FINE).unwrap();
        second.joined(0).unwrap();
        assert_eq!(first.joined(0).unwrap_err(), second.ended(1, FINE).unwrap_err());
    }

    #[test]
    fn a_lone_task_may_do_as_it_likes() {
        let mut roll = roll(&[0]);
        assert_eq!([roll.joined(0), roll.joined(0), roll.ended(0, FINE)], [Ok(()), Ok(()), Ok(())]);
    }
}
