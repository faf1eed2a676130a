// The package is CommonJS, which `import`, `require` and Jest all take.

export { type App, type Capability, type Message, type Outcome, serveApp, type Step, type Tool, type View } from "./app.ts";
export { binaryPath } from "./binary.ts";
export { type CheckOptions, type Grade, listCases, runCase, testCases } from "./cases.ts";
export { type Action, type Codex, type CodexOptions, liveCodex, type LiveOptions, type Model, replayedCodex } from "./codex.ts";
