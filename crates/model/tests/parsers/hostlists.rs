//! Host lists against plain lists of names.

use drover_model::hostlist::{expand, fold, sort_key};
use proptest::prelude::*;

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn folding_keeps_every_name_in_its_place(names in prop::collection::vec("(n|r1n|a-)(0?(8|9|10|11|99|100|0|1))?", 0..30)) {
        prop_assert_eq!(expand(&fold(&names)), Ok(names));
    }

    #[test]
    fn a_range_is_its_numbers_at_the_width_of_the_first(first in 0u64..120, more in 1u64..30, width in 1usize..5) {
        let list = format!("n[{first:0width$}-{:0width$}]", first + more);
        let names: Vec<_> = (first..=first + more).map(|number| format!("n{number:0width$}")).collect();
        prop_assert_eq!(&fold(&names), &list);
        prop_assert!(names.is_sorted_by_key(|name| sort_key(name)));
        prop_assert_eq!(expand(&list), Ok(names));
    }
}

#[test]
fn a_list_over_a_limit_is_refused_without_being_built() {
    for list in ["r[1-9999]c[1-9999]n[1-9999]", "n[0-999999999999999999]", &"n[1-1000000],".repeat(1000)] {
        assert!(expand(list).unwrap_err().remedy.contains("at most 1048576 hosts"));
    }
    for list in ["[1]".repeat(100_000), format!("{}[1-1000]", "n".repeat(254))] {
        assert!(expand(&list).unwrap_err().remedy.contains("at most 255 characters"));
    }
}

#[test]
fn broken_brackets_are_refused() {
    for list in ["n[1-2", "n1]", "n[]", "n[1,]", "n[3-1]", "n[a-c]", "n[[1]]", "n[+1]"] {
        assert!(expand(list).is_err(), "{list}");
    }
}

#[test]
fn every_number_in_a_name_sorts_by_its_value() {
    assert!(
        ["B1", "a9b1", "a9b2", "a10b1", "n", "n1", "n2", "n01", "n10", "n001", "n-1"]
            .is_sorted_by_key(|name| sort_key(name))
    );
}
