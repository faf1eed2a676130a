/** The WebAssembly module, in base64. `packages/tools/pack.py` writes it as JavaScript, which any bundler takes and nothing has to fetch. */
export declare const COMPILED: string;
