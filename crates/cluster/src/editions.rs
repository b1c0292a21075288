//! The configs that have been in force: when, by whom, and whether one was brought back against the file.

use drover_model::config::Config;
use drover_model::{Code, Digest, Refusal, Shared, Timestamp, Uid};
use minicbor::{Decode, Encode};

use crate::State;

const KEPT: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Provenance {
    #[n(0)]
    pub at: Timestamp,
    /// `None` for a start of the controller, or a signal to it.
    #[n(1)]
    pub by: Option<Uid>,
    /// The version that a rollback brought back.
    #[n(2)]
    pub restored: Option<u64>,
    /// Of what the file said at the time, if it could be read.
    #[n(3)]
    pub file: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Edition {
    #[n(0)]
    pub version: u64,
    #[n(1)]
    pub provenance: Provenance,
    #[n(2)]
    pub config: Shared<Config>,
}

impl State {
    /// The latest ones, oldest first.
    pub fn editions(&self) -> impl DoubleEndedIterator<Item = &Edition> {
        self.editions.iter()
    }

    /// The rollback that is in force.
    pub fn rollback(&self) -> Option<&Provenance> {
        self.editions.back().map(|latest| &latest.provenance).filter(|latest| latest.restored.is_some())
    }

    /// Without a version, the one before that which is in force or was brought back.
    pub fn edition(&self, version: Option<u64>) -> Result<&Edition, Refusal> {
        let present = self.rollback().and_then(|rollback| rollback.restored).unwrap_or(self.config_version);
        let wanted = version.unwrap_or(present.saturating_sub(1));
        self.editions().find(|edition| edition.version == wanted).ok_or_else(|| {
            Code::BadRequest.because(format!("version {wanted} is not kept; `drover config log` lists those that are"))
        })
    }

    pub(crate) fn keep_edition(&mut self, provenance: &Provenance) {
        let (version, config) = (self.config_version, self.config.clone());
        self.editions.retain(|edition| edition.version != version);
        self.editions.push_back(Edition { version, provenance: provenance.clone(), config });
        if self.editions.len() > KEPT {
            self.editions.pop_front();
        }
    }
}
