/** The path of the `codex-conform` executable, which npm installs from a package for this platform. */
export function binaryPath(): string {
  const platform = `codex-conform-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${platform}/codex-conform${process.platform === "win32" ? ".exe" : ""}`);
  } catch (cause) {
    const advice = "Install it beside codex-conform, without --omit=optional. If there is no such package, use cargo install.";
    throw new Error(`the package ${platform}, which holds the program, is missing. ${advice}`, { cause });
  }
}
