import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const PLATFORM = `${process.platform}-${process.arch}`;
const FILE = process.platform === "win32" ? "codex-conform.exe" : "codex-conform";

/** What starts a program that is linked with glibc. Without it, the system says only that the program is not there. */
const LOADERS: Record<string, string | undefined> = {
  "linux-x64": "/lib64/ld-linux-x86-64.so.2",
  "linux-arm64": "/lib/ld-linux-aarch64.so.1",
};

/** The path of the `codex-conform` executable for this system. */
export function binaryPath(): string {
  const loader = LOADERS[PLATFORM];
  if (loader && !existsSync(loader)) {
    throw new Error(`codex-conform needs glibc, and this system has no ${loader}. Use an image such as Debian's, or cargo install.`);
  }
  const root = join(__dirname, "..");
  return existsSync(join(root, "programs")) ? vendored(root) : published();
}

/** A vendored copy holds the program of each system on which it has been built. */
function vendored(root: string): string {
  const path = join(root, "programs", PLATFORM, FILE);
  if (existsSync(path)) return path;
  const { gitHead, version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8")) as { gitHead: string | null; version: string };
  const lines = [
    `this copy of codex-conform has no program for ${PLATFORM}, only for ${readdirSync(join(root, "programs")).join(", ")}.`,
    `To add one, run this on this machine, in a checkout of codex-conform${gitHead ? ` at the commit ${gitHead}` : ""}:`,
    "  just package --out PATH/TO/YOUR/vendor",
    "Then install it, with npm or your own package manager, and commit vendor/ and your lock file:",
    `  npm install --save-dev ./vendor/codex-conform-${version}.tgz`,
  ];
  throw new Error(lines.join("\n"));
}

/** From the registry, npm installs the program as a package of its own. */
function published(): string {
  const name = `codex-conform-${PLATFORM}`;
  try {
    return require.resolve(`${name}/${FILE}`);
  } catch (cause) {
    const advice = "Install codex-conform again, without --omit=optional. If there is no such package, use cargo install.";
    throw new Error(`the package ${name}, which holds the program, is missing. ${advice}`, { cause });
  }
}
