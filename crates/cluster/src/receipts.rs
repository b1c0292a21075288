//! The latest submits, so that a repeated one finds the job that the first one made.

use std::collections::BTreeMap;

use drover_model::{JobId, Seconds, Timestamp, Uid};
use imbl::Vector;
use minicbor::{Decode, Encode};

use crate::on_demand::OnDemand;

/// A receipt is dropped once it is both this old and followed by this many others.
const RECEIPT_AGE: Seconds = Seconds(120);
const RECEIPTS: usize = 4096;
/// More than come, so that they dwindle after a burst, and few enough that no submit waits for it.
const DROPPED_AT_ONCE: usize = 64;

#[derive(Clone, Debug, Encode, Decode)]
pub struct Receipt {
    #[n(0)]
    pub(crate) uid: Uid,
    #[n(1)]
    pub(crate) token: u64,
    #[n(2)]
    pub(crate) job: JobId,
    #[n(3)]
    pub(crate) at: Timestamp,
}

#[derive(Clone, Default)]
pub(crate) struct Receipts {
    /// Oldest first.
    pub all: Vector<Receipt>,
    by_token: OnDemand<BTreeMap<Key, JobId>>,
}

/// The token is in halves, since its alignment would pad each entry.
type Key = (Uid, u32, u32);

fn key(uid: Uid, token: u64) -> Key {
    (uid, (token >> 32) as u32, token as u32)
}

impl Receipts {
    pub fn job(&self, uid: Uid, token: u64) -> Option<JobId> {
        let index = || self.all.iter().map(|receipt| (key(receipt.uid, receipt.token), receipt.job)).collect();
        self.by_token.get(index).get(&key(uid, token)).copied()
    }

    pub fn keep(&mut self, receipt: Receipt) {
        for _ in 0..DROPPED_AT_ONCE.min((self.all.len() + 1).saturating_sub(RECEIPTS)) {
            let is_old = self.all.front().is_some_and(|oldest| oldest.at + RECEIPT_AGE < receipt.at);
            let Some(oldest) = is_old.then(|| self.all.pop_front()).flatten() else { break };
            self.by_token.if_built().map(|index| index.remove(&key(oldest.uid, oldest.token)));
        }
        self.by_token.if_built().map(|index| index.insert(key(receipt.uid, receipt.token), receipt.job));
        self.all.push_back(receipt);
    }
}
