//! The part of `pmix_common.h` and `pmix_server.h` that is used. It is the same in all of `libpmix.so.2` from 4.2 on.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const ERR_NOT_FOUND: Status = -46;
pub const ERR_NOT_SUPPORTED: Status = -47;
/// Says that the work is done and no callback follows.
pub const OPERATION_SUCCEEDED: Status = -157;

pub type DataType = u16;
pub const BOOL: DataType = 1;
pub const STRING: DataType = 3;
pub const UINT32: DataType = 14;
pub const PROC_RANK: DataType = 40;
pub const REGEX: DataType = 49;

pub const RANK_WILDCARD: u32 = u32::MAX - 1;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Proc {
    pub namespace: [u8; 256],
    pub rank: u32,
}

#[repr(C)]
pub struct DataArray {
    pub kind: DataType,
    pub size: usize,
    pub array: Opaque,
}

pub type Opaque = *mut c_void;
pub type Done = Option<unsafe extern "C" fn(Status, Opaque)>;
pub type Release = Option<unsafe extern "C" fn(Opaque)>;
pub type Deliver = Option<unsafe extern "C" fn(Status, *const u8, usize, Opaque, Release, Opaque)>;
pub type Found = unsafe extern "C" fn(Status, *const u8, usize, Opaque);

/// `pmix_server_module_t`. The library refuses a client's request whose entry is null.
#[repr(C)]
pub struct Module {
    pub client_connected: unsafe extern "C" fn(&Proc, Opaque, Done, Opaque) -> Status,
    pub client_finalized: unsafe extern "C" fn(&Proc, Opaque, Done, Opaque) -> Status,
    pub abort: unsafe extern "C" fn(&Proc, Opaque, c_int, *const c_char, Opaque, usize, Done, Opaque) -> Status,
    pub fence_nb: unsafe extern "C" fn(*const Proc, usize, Opaque, usize, *const u8, usize, Deliver, Opaque) -> Status,
    pub direct_modex: unsafe extern "C" fn(&Proc, Opaque, usize, Deliver, Opaque) -> Status,
    pub publish_to_allocate: [usize; 14],
    pub job_control: unsafe extern "C" fn(Opaque, Opaque, usize, Opaque, usize, Opaque, Opaque) -> Status,
    /// With room for the entries of later versions.
    pub rest: [usize; 64],
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            /// The library is never unloaded.
            pub fn load() -> Result<Functions, libloading::Error> {
                use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
                // SAFETY: the library's initialisers ask nothing of the caller. Its plugins need its symbols global.
                let library = std::mem::ManuallyDrop::new(unsafe { Library::open(Some(LIBRARY), RTLD_NOW | RTLD_GLOBAL) }?);
                // SAFETY: each type is the one in the headers.
                unsafe { Ok(Functions { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

pub const LIBRARY: &str = "libpmix.so.2";

functions! {
    PMIx_Error_string(Status) -> *const c_char;
    PMIx_Info_list_start() -> Opaque;
    PMIx_Info_list_add(Opaque, *const c_char, *const c_void, DataType) -> Status;
    PMIx_Info_list_convert(Opaque, *mut DataArray) -> Status;
    PMIx_generate_regex(*const c_char, *mut *mut c_char) -> Status;
    PMIx_generate_ppn(*const c_char, *mut *mut c_char) -> Status;
    PMIx_server_init(*const Module, Opaque, usize) -> Status;
    PMIx_server_finalize() -> Status;
    PMIx_server_register_nspace(*const u8, c_int, Opaque, usize, Done, Opaque) -> Status;
    PMIx_server_register_client(*const Proc, u32, u32, Opaque, Done, Opaque) -> Status;
    PMIx_server_setup_fork(*const Proc, *mut *mut *mut c_char) -> Status;
    PMIx_server_dmodex_request(*const Proc, Found, Opaque) -> Status;
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::mem::offset_of;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn it_agrees_with_the_installed_headers() {
        let flags = Command::new("pkg-config").args(["--cflags", "pmix"]).output();
        let Some(flags) = flags.ok().filter(|flags| flags.status.success()) else {
            return eprintln!("skipped: the PMIx headers are not installed");
        };
        macro_rules! named {
            ($($name:ident)*) => { [$((concat!("PMIX_", stringify!($name)), i64::from($name))),*] };
        }
        macro_rules! places {
            ($rust:ident, $c:literal: $($field:ident $c_field:literal),*) => {
                [$((concat!("offsetof(", $c, ", ", $c_field, ")"), offset_of!($rust, $field) as i64)),*]
            };
        }
        let facts: [&[(&str, i64)]; _] = [
            &named!(SUCCESS ERR_NOT_FOUND ERR_NOT_SUPPORTED OPERATION_SUCCEEDED RANK_WILDCARD),
            &named!(BOOL STRING UINT32 PROC_RANK REGEX),
            &places!(Proc, "pmix_proc_t": rank "rank"),
            &places!(DataArray, "pmix_data_array_t": size "size", array "array"),
            &places!(Module, "pmix_server_module_t": client_finalized "client_finalized", abort "abort"),
            &places!(Module, "pmix_server_module_t": fence_nb "fence_nb", direct_modex "direct_modex"),
            &places!(Module, "pmix_server_module_t": job_control "job_control"),
            &[("sizeof(pmix_proc_t)", size_of::<Proc>() as i64), ("sizeof(pmix_data_type_t)", 2)],
        ];
        let mut compiler = Command::new("cc");
        compiler.args(String::from_utf8_lossy(&flags.stdout).split_whitespace()).args(["-fsyntax-only", "-xc", "-"]);
        let mut compiler = compiler.stdin(Stdio::piped()).spawn().unwrap();
        let mut source = compiler.stdin.as_ref().unwrap();
        writeln!(source, "#include <stddef.h>\n#include <pmix_server.h>").unwrap();
        writeln!(source, "_Static_assert(sizeof(pmix_server_module_t) <= {}, \"\");", size_of::<Module>()).unwrap();
        for (expression, value) in facts.concat() {
            writeln!(source, "_Static_assert(({expression}) == {value}, \"{expression}\");").unwrap();
        }
        assert!(compiler.wait().unwrap().success());
    }
}
