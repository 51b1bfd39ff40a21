//! Extism, through the C library that it publishes. The plugin is compiled once, as its docs advise.

#![expect(unsafe_code, reason = "a C library is loaded and called")]

use std::env::consts::DLL_SUFFIX;
use std::ffi::{c_char, c_void};
use std::path::Path;
use std::{fs, ptr};

use anyhow::{Result, ensure};
use libloading::Library;

use crate::calls::arguments;
use crate::kit::COMMANDS;
use crate::timing::Hook;

type Handle = *mut c_void;
type Message = *mut *mut c_char;
type Compile = unsafe extern "C" fn(*const u8, u64, *const Handle, u64, bool, Message) -> Handle;
type Start = unsafe extern "C" fn(Handle, Message) -> Handle;
type Call = unsafe extern "C" fn(Handle, *const c_char, *const u8, u64) -> i32;
type Length = unsafe extern "C" fn(Handle) -> u64;
type Free = unsafe extern "C" fn(Handle);

pub(crate) fn hook(kit: &Path, fresh: bool) -> Result<Hook<'static>> {
    let wasm = fs::read(kit.join("extism_hook.wasm"))?;
    // SAFETY: the types are those of `extism.h`, and the library is never unloaded.
    let (compiled, start, call, length, free) = unsafe {
        let library = Box::leak(Box::new(Library::new(
            kit.join(format!("extism_sys/libextism_sys{DLL_SUFFIX}")),
        )?));
        let compile = library.get::<Compile>(b"extism_compiled_plugin_new")?;
        (
            compile(wasm.as_ptr(), wasm.len() as u64, ptr::null(), 0, false, &mut ptr::null_mut()),
            *library.get::<Start>(b"extism_plugin_new_from_compiled")?,
            *library.get::<Call>(b"extism_plugin_call")?,
            *library.get::<Length>(b"extism_plugin_output_length")?,
            *library.get::<Free>(b"extism_plugin_free")?,
        )
    };
    ensure!(!compiled.is_null(), "Extism did not compile the hook");

    let (inputs, mut kept) = (COMMANDS.map(arguments), None);
    // SAFETY: a plugin is checked for null, and is not used once it is freed.
    Ok(Box::new(move |index| unsafe {
        let plugin = kept.take().unwrap_or_else(|| start(compiled, &mut ptr::null_mut()));
        let input = &inputs[index];
        ensure!(
            !plugin.is_null()
                && call(plugin, c"handle".as_ptr(), input.as_ptr(), input.len() as u64) == 0,
            "Extism failed"
        );
        let refused = length(plugin) > 0;
        if fresh {
            free(plugin)
        } else {
            kept = Some(plugin)
        }
        Ok(refused)
    }))
}
