//! The config crate through its public interface.

mod sites;

use std::path::{Path, PathBuf};

fn testbed(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testbed").join(path)
}
