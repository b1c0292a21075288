//! The question that `drover why` asks, and its answer.

use drover_model::filter::JobRef;
use drover_model::{Bytes, Text, Timestamp, Uid};
use minicbor::{Decode, Encode};

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Topic {
    #[n(0)]
    Job(#[n(0)] JobRef),
    #[n(1)]
    Node(#[n(0)] Text),
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Story {
    #[n(0)]
    pub verdict: Phrase,
    /// The state and the numbers, by the names that `--json` gives them.
    #[n(1)]
    pub figures: Vec<(Text, Word)>,
    /// Oldest first.
    #[n(2)]
    pub timeline: Vec<(Timestamp, Phrase)>,
    /// Each with its label.
    #[n(3)]
    pub evidence: Vec<(Text, Phrase)>,
    #[n(4)]
    pub advice: Vec<Phrase>,
    #[n(5)]
    pub files: Option<Files>,
}

/// Where a batch script wrote. The command looks at them itself, so it sees only what its user may.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Files {
    #[n(0)]
    pub output: Bytes,
    #[n(1)]
    pub error: Bytes,
    #[n(2)]
    pub owner: Uid,
    /// The node that opened them.
    #[n(3)]
    pub node: Text,
    #[n(4)]
    pub ended_at: Option<Timestamp>,
}

/// Words that follow one another with nothing between.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(transparent)]
pub struct Phrase(pub Vec<Word>);

/// What is not text is the command's to spell, since time zones and user directories differ.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Word {
    #[n(0)]
    Text(#[n(0)] String),
    #[n(1)]
    Number(#[n(0)] u64),
    #[n(2)]
    Time(#[n(0)] Timestamp),
    #[n(3)]
    User(#[n(0)] Uid),
    #[n(4)]
    Signal(#[n(0)] i32),
    /// Between two sentences of a verdict.
    #[n(5)]
    Break,
}

/// Joins texts, times, users, words and other phrases, of which an `Option` may leave any out.
#[macro_export]
macro_rules! phrase {
    ($($part:expr),* $(,)?) => {
        $crate::story::Phrase([$($crate::story::Phrase::from($part).0),*].concat())
    };
}

macro_rules! words {
    ($($from:ty => $word:expr,)*) => {$(
        impl From<$from> for Word {
            fn from(value: $from) -> Word {
                $word(value.into())
            }
        }

        impl From<$from> for Phrase {
            fn from(value: $from) -> Phrase {
                Word::from(value).into()
            }
        }
    )*};
}

words! {
    &str => Word::Text,
    String => Word::Text,
    u64 => Word::Number,
    Timestamp => Word::Time,
    Uid => Word::User,
}

impl From<Word> for Phrase {
    fn from(word: Word) -> Phrase {
        Phrase(vec![word])
    }
}

impl<T: Into<Phrase>> From<Option<T>> for Phrase {
    fn from(part: Option<T>) -> Phrase {
        part.map(Into::into).unwrap_or_default()
    }
}

impl Story {
    pub fn figure(&mut self, name: &str, value: impl Into<Word>) {
        self.figures.push((name.into(), value.into()));
    }

    pub fn event(&mut self, at: Timestamp, what: impl Into<Phrase>) {
        self.timeline.push((at, what.into()));
    }

    pub fn fact(&mut self, label: &str, what: impl Into<Phrase>) {
        self.evidence.push((label.into(), what.into()));
    }

    pub fn advise(&mut self, what: impl Into<Phrase>) {
        self.advice.push(what.into());
    }
}
