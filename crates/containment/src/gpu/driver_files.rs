//! What NVIDIA's kernel driver says of itself under `/proc`, which needs no library.

use std::path::Path;
use std::{fs, io};

use drover_model::Text;
use itertools::Itertools;

use super::{Gpu, model};
use crate::file::{self, figure};

/// In the order of their addresses on the bus, as NVML has them. Knows nothing of MIG.
pub fn gpus(root: &Path) -> io::Result<Vec<Gpu>> {
    let folder = root.join("proc/driver/nvidia/gpus");
    let addresses = fs::read_dir(&folder).map_err(file::named(&folder))?.flatten().map(|entry| entry.file_name());
    let gpu = |address| {
        let information = file::read(folder.join(&address).join("information"))?;
        let name = information.lines().find_map(|line| line.strip_prefix("Model:")).unwrap_or("unknown");
        let cpus = file::read_list(root.join("sys/bus/pci/devices").join(address).join("local_cpulist"));
        let files = vec![device_file(figure(&information, "Device Minor"))];
        Ok(Gpu { model: model(name), files, identity: None, cpus: cpus.unwrap_or_default() })
    };
    addresses.sorted().map(gpu).collect()
}

pub fn device_file(minor: u64) -> Text {
    format!("/dev/nvidia{minor}").into()
}

/// The files that open a GPU instance and a compute instance in it.
pub fn instance_files(root: &Path, gpu_minor: u32, instance: u32, compute: u32) -> io::Result<Vec<Text>> {
    let folder = root.join(format!("proc/driver/nvidia/capabilities/gpu{gpu_minor}/mig/gi{instance}"));
    let minor = |access| file::read(folder.join(access)).map(|text| figure(&text, "DeviceFileMinor"));
    let accesses = ["access".to_owned(), format!("ci{compute}/access")];
    accesses.into_iter().map(|access| Ok(format!("/dev/nvidia-caps/nvidia-cap{}", minor(access)?).into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_and_instances_are_read_from_the_drivers_files() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/driver/nvidia/gpus/0000:c1:00.0/information", "Model: \t\t NVIDIA L4\nDevice Minor: \t 0\n"),
            ("proc/driver/nvidia/gpus/0000:07:00.0/information", "Model: \t\t Tesla T4\nDevice Minor: \t 3\n"),
            ("sys/bus/pci/devices/0000:07:00.0/local_cpulist", "0-3\n"),
            ("proc/driver/nvidia/capabilities/gpu3/mig/gi2/access", "DeviceFileMinor: 21\nDeviceFileMode: 292\n"),
            ("proc/driver/nvidia/capabilities/gpu3/mig/gi2/ci0/access", "DeviceFileMinor: 22\n"),
        ] {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), text).unwrap();
        }
        let found = gpus(root.path()).unwrap();
        let found = found.iter().map(|gpu| format!("{} {} [{}]", gpu.model, gpu.files[0], gpu.cpus));
        assert_eq!(Vec::from_iter(found), ["tesla_t4 /dev/nvidia3 [0-3]", "nvidia_l4 /dev/nvidia0 []"]);
        let files = instance_files(root.path(), 3, 2, 0).unwrap();
        assert_eq!(files, ["/dev/nvidia-caps/nvidia-cap21", "/dev/nvidia-caps/nvidia-cap22"]);
    }
}
