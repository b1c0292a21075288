//! Loading `libpmix`, and starting its server for one world.

use std::error::Error;
use std::ffi::{CStr, CString, c_char};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use itertools::Itertools;
use nix::unistd::{getegid, geteuid};
use tempfile::TempDir;

use super::SERVER_NAME;
use super::calls::{self, Call};
use super::interface::*;
use crate::World;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

enum Value<'a> {
    Yes,
    Number(u32),
    Rank(u32),
    Text(&'a [u8]),
    /// A list in the library's own short form.
    Packed(*const c_char),
}

/// There is one to a process. What it is given at its start is never freed.
pub struct Library {
    functions: Functions,
    namespace: [u8; 256],
    /// The files of the library and of the ranks' sessions.
    folder: TempDir,
}

impl Library {
    /// Also returns where the library listens.
    pub fn start(world: &World, listener: impl Fn(Call) + Send + Sync + 'static) -> Result<(Library, SocketAddr)> {
        let functions = Functions::load().map_err(|error| {
            let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
            format!("{cause}; install {LIBRARY} of PMIx 4.2 or later (Debian: libpmix2), or use mpirun")
        })?;
        let mut namespace = [0; 256];
        namespace.iter_mut().take(255).zip(world.name.bytes()).for_each(|(slot, byte)| *slot = byte);
        let library = Library { functions, namespace, folder: TempDir::with_prefix("drover-pmix.")? };
        let folder = library.folder.path().as_os_str().as_bytes();
        let settings = library.infos(&[
            (c"pmix.srv.nspace", Value::Text(SERVER_NAME.as_bytes())),
            (c"pmix.srv.rank", Value::Rank(0)),
            (c"pmix.hname", Value::Text(world.host().as_bytes())),
            (c"pmix.srvr.tmpdir", Value::Text(folder)),
            (c"pmix.sys.tmpdir", Value::Text(folder)),
        ])?;
        // SAFETY: the module is static, and the array is the library's own.
        let status =
            unsafe { (library.functions.PMIx_server_init)(calls::module(listener), settings.array, settings.size) };
        library.check("PMIx_server_init", status)?;
        library.register(world)?;
        let address = library.address(world.local_ranks().next().unwrap_or(0))?;
        Ok((library, address))
    }

    /// Asks for what a local rank has put. Unless this says no, [`Call::Found`] follows.
    pub fn look_up(&self, rank: u32, ticket: usize) -> bool {
        let ticket = ptr::without_provenance_mut(ticket);
        // SAFETY: the library copies the name, and only hands the ticket back.
        unsafe { (self.functions.PMIx_server_dmodex_request)(&self.name(rank), calls::found, ticket) == SUCCESS }
    }

    /// Removes the files that ranks have left.
    pub fn stop(self) {
        // SAFETY: the server was started, and nothing calls the library after this.
        unsafe { (self.functions.PMIx_server_finalize)() };
    }

    fn name(&self, rank: u32) -> Proc {
        Proc { namespace: self.namespace, rank }
    }

    /// The library works out the host, the local rank and the like of each rank from the two maps.
    fn register(&self, world: &World) -> Result<()> {
        let local = world.local_ranks().collect_vec();
        let by_node = world.nodes.iter().copied().zip(0u32..).into_group_map();
        let ranks_on = |node| by_node.get(&node).into_iter().flatten().join(",");
        let hosts = self.pack(self.functions.PMIx_generate_regex, world.hosts.join(","))?;
        let ranks =
            self.pack(self.functions.PMIx_generate_ppn, (0..world.hosts.len() as u32).map(ranks_on).join(";"))?;
        let folder = self.folder.path().as_os_str().as_bytes();
        let facts = self.infos(&[
            (c"pmix.jobid", Value::Text(world.name.as_bytes())),
            (c"pmix.univ.size", Value::Number(world.size())),
            (c"pmix.job.size", Value::Number(world.size())),
            (c"pmix.max.size", Value::Number(world.size())),
            (c"pmix.app.size", Value::Number(world.size())),
            (c"pmix.job.napps", Value::Number(1)),
            (c"pmix.appnum", Value::Number(0)),
            (c"pmix.aldr", Value::Rank(0)),
            (c"pmix.nmap", Value::Packed(hosts)),
            (c"pmix.pmap", Value::Packed(ranks)),
            (c"pmix.tmpdir", Value::Text(folder)),
            (c"pmix.nsdir", Value::Text(folder)),
            (c"pmix.tdir.rmclean", Value::Yes),
        ])?;
        let Functions { PMIx_server_register_nspace: world_of, PMIx_server_register_client: client, .. } =
            self.functions;
        let none = ptr::null_mut();
        // SAFETY: the name ends with a NUL and the array is the library's own. Without a callback the call waits.
        let status =
            unsafe { world_of(self.namespace.as_ptr(), local.len() as i32, facts.array, facts.size, None, none) };
        self.check("PMIx_server_register_nspace", status)?;
        local.into_iter().try_for_each(|rank| {
            // SAFETY: without a callback the call waits, so the name outlives it.
            let status = unsafe { client(&self.name(rank), geteuid().as_raw(), getegid().as_raw(), none, None, none) };
            self.check("PMIx_server_register_client", status)
        })
    }

    /// Reads it from the variables that the library would give a client.
    fn address(&self, rank: u32) -> Result<SocketAddr> {
        let mut list = ptr::null_mut();
        // SAFETY: a null list is an empty one, which the library extends.
        self.check("PMIx_server_setup_fork", unsafe {
            (self.functions.PMIx_server_setup_fork)(&self.name(rank), &mut list)
        })?;
        // SAFETY: the list is now of strings, and a null ends it.
        let mut entries =
            (0..).map_while(|place| unsafe { list.add(place).read().as_ref().map(|entry| CStr::from_ptr(entry)) });
        let address = entries.find_map(|entry| entry.to_str().ok()?.split_once(";tcp4://")?.1.parse().ok());
        Ok(address.ok_or("the library does not listen on IPv4")?)
    }

    fn pack(
        &self,
        by: unsafe extern "C" fn(*const c_char, *mut *mut c_char) -> Status,
        list: String,
    ) -> Result<*const c_char> {
        let (list, mut packed) = (CString::new(list)?, ptr::null_mut());
        // SAFETY: both functions read a string and store a pointer.
        self.check("packing the layout", unsafe { by(list.as_ptr(), &mut packed) })?;
        Ok(packed)
    }

    /// Has the library build an array of `pmix_info_t`, so that its layout need not be known here.
    fn infos(&self, values: &[(&CStr, Value)]) -> Result<DataArray> {
        // SAFETY: it takes nothing.
        let list = unsafe { (self.functions.PMIx_Info_list_start)() };
        for (key, value) in values {
            let text;
            let (data, kind) = match value {
                Value::Yes => (ptr::from_ref(&true).cast(), BOOL),
                Value::Number(number) => (ptr::from_ref(number).cast(), UINT32),
                Value::Rank(rank) => (ptr::from_ref(rank).cast(), PROC_RANK),
                Value::Packed(packed) => (packed.cast(), REGEX),
                Value::Text(bytes) => {
                    text = CString::new(*bytes)?;
                    (text.as_ptr().cast(), STRING)
                }
            };
            // SAFETY: `data` is of the type that `kind` names, and is copied.
            self.check("PMIx_Info_list_add", unsafe {
                (self.functions.PMIx_Info_list_add)(list, key.as_ptr(), data, kind)
            })?;
        }
        let mut array = DataArray { kind: 0, size: 0, array: ptr::null_mut() };
        // SAFETY: the list is the library's own, and it fills in the array.
        self.check("PMIx_Info_list_convert", unsafe { (self.functions.PMIx_Info_list_convert)(list, &mut array) })?;
        Ok(array)
    }

    fn check(&self, what: &str, status: Status) -> Result<()> {
        if let SUCCESS | OPERATION_SUCCEEDED = status {
            return Ok(());
        }
        // SAFETY: it returns a static string for any number.
        let name = unsafe { CStr::from_ptr((self.functions.PMIx_Error_string)(status)) };
        Err(format!("{what} failed: {}", name.to_string_lossy()).into())
    }
}
