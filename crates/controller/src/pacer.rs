//! Has a long plan pause now and then while requests come.
//!
//! The kernel runs a thread that has slept at once. One that never sleeps waits its turn among the listings, and so
//! does every request that it serves.

use std::time::Duration;

use drover_model::Timestamp;

const BURST: Duration = Duration::from_millis(1);
const PAUSE_MILLISECONDS: i64 = 2;
/// For so long after a request, another is likely.
const ATTENTIVE_MILLISECONDS: i64 = 100;

#[derive(Default)]
pub struct Pacer {
    attentive_until: Timestamp,
    burst: Duration,
    /// Until then the scheduler runs only when something else starts a decision.
    pub paused_until: Timestamp,
}

impl Pacer {
    pub fn asked(&mut self, now: Timestamp) {
        self.attentive_until = Timestamp(now.0 + ATTENTIVE_MILLISECONDS);
    }

    pub fn scheduled(&mut self, took: Duration, can_pause: bool, now: Timestamp) {
        self.burst += took;
        if !can_pause || self.attentive_until <= now {
            (self.burst, self.paused_until) = Default::default();
        } else if self.burst >= BURST {
            (self.burst, self.paused_until) = (Duration::ZERO, Timestamp(now.0 + PAUSE_MILLISECONDS));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_pauses_only_after_a_burst_and_while_requests_come() {
        let (mut pacer, now) = (Pacer::default(), Timestamp(1000));
        pacer.scheduled(BURST, true, now);
        pacer.asked(now);
        pacer.scheduled(BURST / 2, true, now);
        assert!(pacer.paused_until < now);
        pacer.scheduled(BURST / 2, true, now);
        assert!(pacer.paused_until > now);
        pacer.scheduled(BURST, false, now);
        assert!(pacer.paused_until < now);
    }
}
