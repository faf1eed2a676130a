"""What the scripts in this folder know of the checkout, and how they run a tool."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ROOT / "packages"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"][
    "version"
]

# Each target of Rust, with Node's names for its system and its processor.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": "linux-x64",
    "aarch64-unknown-linux-gnu": "linux-arm64",
    "x86_64-apple-darwin": "darwin-x64",
    "aarch64-apple-darwin": "darwin-arm64",
    "x86_64-pc-windows-msvc": "win32-x64",
}


def command(program: str, *words: str | Path) -> list[str | Path]:
    # On Windows, npm is a batch file, which only `which` finds.
    found = shutil.which(program) or sys.exit(f"error: {program} is not on PATH")
    return [found, *words]


def run(program: str, *words: str | Path, cwd: Path = ROOT) -> str:
    """What it prints on stdout. If it fails, so does the script."""
    done = subprocess.run(
        command(program, *words),
        cwd=cwd,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}error: {program} failed")
    return done.stdout


def commit() -> str | None:
    """None in a copy of the source that has no history."""
    if not (ROOT / ".git").exists():
        return None
    return run("git", "rev-parse", "HEAD").strip()
