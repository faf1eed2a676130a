// Moves bytes into and out of the WebAssembly module. `../wasm/src/lib.rs` is the other side.

import { COMPILED } from "./compiled.js";
import type { Order, Reply } from "./generated.ts";

interface Exports {
  memory: WebAssembly.Memory;
  input(length: number): number;
  call(kind: number, length: number): number;
  output(): number;
}

const KINDS = { serverBytes: 0, clientBytes: 1, serverFrame: 2, clientFrame: 3, recording: 4, order: 5 };
export type Kind = keyof typeof KINDS;

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
const PLAIN: Reply[] = [false, true].map((changed) => ({ changed, notices: [], value: null, error: null }));
let compiled: WebAssembly.Module | undefined;

/** Half of a surrogate pair, as in a text that was cut inside an emoji, has no form in UTF-8. */
const wellFormed = (_: string, value: unknown): unknown => (typeof value === "string" ? value.toWellFormed() : value);

export class Module {
  #exports: Exports;

  constructor() {
    compiled ??= new WebAssembly.Module(Uint8Array.from(atob(COMPILED), (byte) => byte.charCodeAt(0)));
    this.#exports = new WebAssembly.Instance(compiled).exports as unknown as Exports;
  }

  order(order: Order): Reply {
    const reply = this.call("order", JSON.stringify(order, wellFormed));
    return reply.error && typeof order === "object" ? { ...reply, error: `${Object.keys(order)[0]}: ${reply.error}` } : reply;
  }

  call(kind: Kind, input: string | Uint8Array): Reply {
    const { memory, input: reserve, call, output } = this.#exports;
    const room = typeof input === "string" ? 3 * input.length : input.length;
    const at = room < 2 ** 31 ? reserve(room) >>> 0 : 0;
    if (at === 0) throw new RangeError("there is no memory for so much at once");

    const space = new Uint8Array(memory.buffer, at, room);
    const written = typeof input === "string" ? encoder.encodeInto(input, space).written : (space.set(input), room);
    const length = call(KINDS[kind], written) >>> 0;
    return PLAIN[length] ?? (JSON.parse(decoder.decode(new Uint8Array(memory.buffer, output() >>> 0, length))) as Reply);
  }
}
