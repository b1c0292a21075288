//! What a task and its descendants used, from the kernel's account of each process that is reaped.

use drover_model::step::{Spread, Usage};

#[derive(Clone, Copy, Default)]
pub struct Used {
    user_micros: u64,
    system_micros: u64,
    peak_resident_bytes: u64,
    read_bytes: u64,
    written_bytes: u64,
    major_faults: u64,
}

impl Used {
    pub fn add(&mut self, process: &libc::rusage) {
        const BLOCK: u64 = 512;
        let micros = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
        self.user_micros += micros(process.ru_utime);
        self.system_micros += micros(process.ru_stime);
        self.peak_resident_bytes = self.peak_resident_bytes.max(process.ru_maxrss as u64 * 1024);
        self.read_bytes += process.ru_inblock as u64 * BLOCK;
        self.written_bytes += process.ru_oublock as u64 * BLOCK;
        self.major_faults += process.ru_majflt as u64;
    }

    pub fn of_task(self, task: u32, node: u32) -> Usage {
        let only = |value| Spread::of_one(value, task, node);
        Usage {
            tasks: 1,
            user_micros: self.user_micros,
            system_micros: self.system_micros,
            cpu_micros: only(self.user_micros + self.system_micros),
            peak_resident_bytes: only(self.peak_resident_bytes),
            // The kernel keeps no such figure of a process that has ended.
            peak_virtual_bytes: only(0),
            read_bytes: only(self.read_bytes),
            written_bytes: only(self.written_bytes),
            major_faults: only(self.major_faults),
            gpu: None,
        }
    }
}
