//! What holds for any file.

use drover_config::{key_tables, parse};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{config, testbed};

/// Every name in the key tables, options and values too.
fn names() -> Vec<String> {
    key_tables().split('`').skip(1).step_by(2).map(String::from).collect()
}

fn line() -> impl Strategy<Value = String> {
    let start =
        select(&["", "NodeName=b[1-3] ", "NodeName=DEFAULT ", "PartitionName=p ", "NodeSet=s ", "DownNodes=a "][..]);
    let value = prop_oneof![select(names()), "-?[0-9]{0,11}[KG]?", r#"[a0-9é\[\],:=" #\\()+-]{0,12}"#];
    let counts = r"(NodeName=c )?((CPUs|Boards|Sockets|CoresPerSocket|ThreadsPerCore|CoreSpecCount|CpuSpecList)=[0-9]{1,5} ){1,4}";
    prop_oneof![(start, select(names()), value).prop_map(|(start, key, value)| format!("{start}{key}={value}")), counts]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_line_loads_or_is_refused_by_its_number(lines in prop::collection::vec(line(), 8)) {
        for line in lines {
            match parse(&format!("NodeName=a\n{line}")) {
                Err(error) => prop_assert_eq!(error.place.line, Some(2)),
                Ok(loaded) => {
                    for kind in loaded.config.nodes.iter().map(|node| &node.kind) {
                        prop_assert!(kind.hardware.cpus > 0 && kind.reserved_cpus.last() < Some(kind.hardware.cpus));
                    }
                }
            }
        }
    }

    #[test]
    fn the_way_that_a_file_was_saved_changes_nothing(
        mark in select(&["", "\u{feff}"][..]),
        end in select(&["\n", "\r\n", "\r", " \t\n\n", " # \"note\r\n"][..]),
        gap in select(&[" ", "\t", "\u{a0} ", " \\\n  ", " \\ # more\r\n"][..]),
        equals in select(&["=", " = ", "= "][..]),
        capitals in any::<bool>(),
    ) {
        let clean = std::fs::read_to_string(testbed("etc/slurm.conf")).unwrap();
        let setting = |setting: &str| {
            let (key, value) = setting.split_once('=').unwrap();
            format!("{}{equals}{value}", if capitals { key.to_uppercase() } else { key.to_lowercase() })
        };
        let lines: Vec<_> = clean.lines().map(|line| line.split(' ').map(setting).collect::<Vec<_>>().join(gap)).collect();
        prop_assert_eq!(config(&format!("{mark}{}", lines.join(end))), config(&clean));
    }
}
