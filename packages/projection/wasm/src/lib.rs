//! The reducer as a WebAssembly module. `../src/module.ts` is its only caller.
//!
//! Each store has an instance of its own, so JavaScript's collector frees it and nobody has to.
//! That is why this is no job for wasm-bindgen, whose objects share one instance.
#![allow(unsafe_code, reason = "`no_mangle` counts as such")]

mod message;
mod store;
#[cfg(test)]
mod typescript;

use std::cell::RefCell;

use codex_projection::Side;
use store::Store;

/// A buffer that has grown past this is let go after use.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Instance {
    store: Store,
    input: Vec<u8>,
    output: Vec<u8>,
}

thread_local! {
    static INSTANCE: RefCell<Instance> = RefCell::default();
}

/// Where to put the input of the next [`call`]. Null if there is no memory for so much.
#[unsafe(no_mangle)]
pub extern "C" fn input(length: usize) -> *mut u8 {
    INSTANCE.with_borrow_mut(|Instance { input, .. }| {
        if input.len() < length || input.len() > KEPT_BYTES {
            *input = Vec::new();
            if input.try_reserve_exact(length).is_err() {
                return std::ptr::null_mut();
            }
            input.resize(length, 0);
        }
        input.as_mut_ptr()
    })
}

/// Takes the input as this kind of thing. It returns 0 if nothing came of it, and 1 if only rows
/// changed, which is the usual case. Any other number is the length of a `Reply` at [`output`].
#[unsafe(no_mangle)]
pub extern "C" fn call(kind: u32, length: usize) -> usize {
    INSTANCE.with_borrow_mut(|Instance { store, input, output }| {
        let bytes = &input[..length];
        match kind {
            0 => store.take_bytes(Side::Server, bytes),
            1 => store.take_bytes(Side::Client, bytes),
            2 => store.take_frame(Side::Server, bytes),
            3 => store.take_frame(Side::Client, bytes),
            4 => store.take_recording(bytes),
            _ => store.take_order(bytes),
        }
        let reply = store.reply();
        if reply.notices.is_empty() && reply.value.is_none() && reply.error.is_none() {
            return reply.changed.into();
        }
        *output = serde_json::to_vec(&reply).expect("a reply is JSON");
        output.len()
    })
}

/// Where the reply to the last [`call`] is.
#[unsafe(no_mangle)]
pub extern "C" fn output() -> *const u8 {
    INSTANCE.with_borrow(|instance| instance.output.as_ptr())
}
