"""Checks that packages/licences/ has each crate that is linked, or writes it again.

The lists are committed, so that building the packages does not need cargo-about.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from workspace import PACKAGES, PLATFORMS, ROOT, run

FOLDER = PACKAGES / "licences"


@dataclass
class Linked:
    """Something that is compiled, and the list of the crates in it."""

    manifest: Path
    targets: list[str]
    file: Path

    def target_flags(self) -> list[str]:
        return [f"--target={target}" for target in self.targets]

    def crates(self) -> set[str]:
        """Each as `name version`, without our own."""
        flags = ["--edges", "normal,no-proc-macro", "--prefix", "none", "--no-dedupe"]
        flags += self.target_flags()
        tree = run(
            "cargo", "tree", "--locked", "--manifest-path", self.manifest, *flags
        )
        # One of our own has its path in brackets.
        lines = [line for line in tree.splitlines() if line and "(" not in line]
        return {line.replace(" v", " ") for line in lines}

    def check(self) -> None:
        text = self.file.read_text(encoding="utf-8")
        missing = sorted(one for one in self.crates() if f"\n- {one} " not in text)
        if missing:
            advice = "Run `just write-licences`, and commit the result."
            sys.exit(f"error: {self.file} lacks {', '.join(missing)}. {advice}")

    def write(self) -> None:
        run(
            *("cargo-about", "generate", "--frozen", "--fail", *self.target_flags()),
            *("--manifest-path", self.manifest, "--config", FOLDER / "about.toml"),
            *("--output-file", self.file, FOLDER / "about.hbs"),
        )


PROGRAM = Linked(
    ROOT / "harness/Cargo.toml", list(PLATFORMS), FOLDER / "codex-conform.txt"
)
PROJECTION = Linked(
    PACKAGES / "projection/wasm/Cargo.toml",
    ["wasm32-unknown-unknown"],
    FOLDER / "codex-projection.txt",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="it needs cargo-about")
    options = parser.parse_args()
    for linked in (PROGRAM, PROJECTION):
        if options.write:
            linked.write()
        linked.check()


if __name__ == "__main__":
    main()
