//! What holds for any `gres.conf` and `cgroup.conf`.

use drover_config::{cgroup, gres};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const DEVICE: &str = r"((Name=gpu|Name=shard|Name=mps|NodeName=n\[1-2\]|AutoDetect=off) )((Name|Type|Count|File|MultipleFiles|Cores|Links|Flags)=([0-9]{1,2}[KP]?|18446744073709551615|/dev/g\[0-3\]|0-4294967295|[a0é,\[\]-]{0,4}) ){0,4}";
const LIMIT: &str = r"(ConstrainCores|ConstrainRAMSpace|AllowedRAMSpace|AllowedSwapSpace|MaxRAMPercent|MinRAMSpace|CgroupPlugin|é)=(yes|no|-?[0-9]{0,21}|nan|inf|1e400|[0-9]\.[0-9]|é)";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_line_loads_or_is_refused_by_its_number(device in DEVICE, limit in LIMIT) {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, format!("\n{device}"))?;
        match gres::load(file.path(), "n1") {
            Ok(devices) => prop_assert!(devices.iter().all(|device| !device.name.is_empty())),
            Err(error) => prop_assert_eq!(error.place.line, Some(2)),
        }
        std::fs::write(&file, format!("\n{limit}"))?;
        prop_assert!(cgroup::load(file.path()).err().is_none_or(|error| error.place.line == Some(2)));
    }
}
