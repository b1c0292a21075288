//! Seeded property tests of the parsers that read what users type.

mod amounts;
mod hostlists;
mod index_sets;
mod jobs;

use drover_model::dependency::Dependency;
use drover_model::filter::JobRef;
use drover_model::{IndexSet, Mebibytes, TimeLimit, hostlist};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Pieces of every syntax, and the numbers at which integers overflow.
fn near_misses() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => r"[\[\],:_+.%?*( -]",
        4 => "[0-9]",
        1 => "n|G|s000000000000|afterok|singleton|batch|é|\u{2003}|\0",
        1 => "4294967295|4294967296|18446744073709551615|999999999999999999",
    ];
    prop::collection::vec(piece, 0..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..seeded() })]

    #[test]
    fn any_text_is_refused_or_read_as_something_that_reads_back(text in near_misses()) {
        if let Ok(names) = hostlist::expand(&text) {
            prop_assert_eq!(hostlist::expand(&hostlist::fold(&names)), Ok(names));
        }
        if let Ok(set) = IndexSet::parse(&text) {
            prop_assert_eq!(IndexSet::parse(&set.to_string()), Ok(set));
        }
        if let Ok(limit) = TimeLimit::parse(&text) {
            prop_assert_eq!(TimeLimit::parse(&limit.to_string()), Ok(limit));
        }
        if let Ok(size) = Mebibytes::parse(&text) {
            prop_assert_eq!(Mebibytes::parse(&size.to_string()), Ok(size));
        }
        if let Ok(job) = JobRef::parse(&text) {
            prop_assert_eq!(JobRef::parse(&job.to_string()), Ok(job));
        }
        if let Ok(dependency) = Dependency::parse(&text) {
            prop_assert_eq!(Dependency::parse(&dependency.to_string()).map(|again| again.terms), Ok(dependency.terms));
        }
    }
}
