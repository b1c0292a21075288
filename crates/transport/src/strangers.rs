//! The connections that have not proved themselves yet, kept within a bound at the cost of whoever has the most.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use crate::Pace;

/// A handshake costs the controller about 0.2 ms, so one address gets a fifth of its time at most.
const HANDSHAKES_PER_SECOND: u32 = 1000;
/// Thousands of nodes behind one address all call at once after a restart.
const HANDSHAKES_AT_ONCE: u32 = 20_000;

#[derive(Default)]
pub struct Strangers {
    /// At least as many as are left.
    count: usize,
    by_address: BTreeMap<IpAddr, (Pace, VecDeque<JoinHandle<()>>)>,
}

impl Strangers {
    /// `greet` is told how long to wait first. Returns the addresses that lost connections to keep within `most`.
    pub fn add(
        &mut self,
        address: IpAddr,
        most: usize,
        greet: impl FnOnce(Option<Duration>) -> JoinHandle<()>,
    ) -> Vec<IpAddr> {
        let fresh = || (Pace::new(HANDSHAKES_PER_SECOND, HANDSHAKES_AT_ONCE), VecDeque::new());
        let (pace, greetings) = self.by_address.entry(address).or_insert_with(fresh);
        greetings.push_back(greet(pace.take(Instant::now())));
        self.count += 1;
        if self.count > most { self.make_room(most) } else { Vec::new() }
    }

    /// Frees a quarter, so that the cost of looking is spread over as many connections.
    fn make_room(&mut self, most: usize) -> Vec<IpAddr> {
        let now = Instant::now();
        self.by_address.retain(|_, (pace, greetings)| {
            greetings.retain(|greeting| !greeting.is_finished());
            !greetings.is_empty() || !pace.is_rested(now)
        });
        let lists = self.by_address.iter();
        let mut ranked: Vec<_> =
            lists.flat_map(|(&address, (_, list))| (0..list.len()).zip([address].into_iter().cycle())).collect();
        ranked.sort_unstable();
        self.count = ranked.len().min(most - most / 4);
        let mut losers: Vec<_> = ranked.drain(self.count..).map(|(_, address)| address).collect();
        for address in &losers {
            self.by_address
                .get_mut(address)
                .and_then(|(_, greetings)| greetings.pop_front())
                .inspect(|oldest| oldest.abort());
        }
        losers.sort_unstable();
        losers.dedup();
        losers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_address_with_the_most_pays_for_a_crowd() {
        let (quiet, noisy) = (IpAddr::from([127, 0, 0, 1]), IpAddr::from([127, 0, 0, 2]));
        let mut strangers = Strangers::default();
        let mut call = |address| strangers.add(address, 8, |_| tokio::spawn(std::future::pending()));
        call(quiet);
        let losers: Vec<_> = (0..100).flat_map(|_| call(noisy)).collect();
        assert!(!losers.is_empty() && losers.iter().all(|&loser| loser == noisy));
        assert_eq!(strangers.by_address[&quiet].1.len(), 1);
        assert!(strangers.by_address[&noisy].1.len() < 8);
    }
}
