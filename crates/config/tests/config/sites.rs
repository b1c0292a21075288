//! Whole files, as sites write them.

use drover_config::{contact, gres, load};
use drover_model::Mebibytes;
use drover_model::shape::Memory;

use crate::testbed;

#[test]
fn the_testbed_loads_with_the_manuals_defaults() {
    let config = load(&testbed("etc/slurm.conf")).unwrap().config;
    assert_eq!((config.jobs.max_count, config.jobs.max_array_size, config.jobs.first_id), (10000, 1001, 1));
    assert!(config.agents.config_overrides && config.scheduling.select.memory && config.jobs.requeue);
    assert_eq!(config.scheduling.defaults.memory, Some(Memory::PerCpu(Mebibytes(1000))));
    let node = &config.nodes[3];
    assert_eq!((&*node.name, node.port, node.kind.hardware.cpus, node.kind.gres[0].count), ("n4", Some(17004), 8, 2));
    assert_eq!(config.partitions[0].nodes, "n[1-4]");
    assert_eq!(contact(&testbed("etc/slurm.conf")).unwrap().hosts, config.controller.hosts);
}

#[test]
fn each_node_of_each_site_has_the_gpus_of_its_line_in_gres_conf() {
    for site in std::fs::read_dir(testbed("sites")).unwrap() {
        let site = site.unwrap().path();
        let config = load(&site.join("slurm.conf")).unwrap().config;
        for node in config.nodes.iter().filter(|node| !node.kind.gres.is_empty()).take(20) {
            let devices = gres::load(&site.join("gres.conf"), &node.name).unwrap();
            for wanted in &node.kind.gres {
                let found = devices.iter().filter(|device| device.name == wanted.name && device.kind == wanted.kind);
                assert_eq!(found.map(|device| device.count).sum::<u64>(), wanted.count, "{site:?} {}", node.name);
            }
        }
    }
}
