"""Builds the wheel, the npm tarballs and an archive for this system, in dist/.

The program is compiled once, for the wheel, and the others take it from there.
"""

import argparse
import hashlib
import os
import shutil
import sys
from pathlib import Path

import licences
import npm
import wheels
from staging import add_program, stage
from workspace import PLATFORMS, ROOT, VERSION, run


def build_archive(wheel: Path, target: str, out: Path) -> None:
    name = f"codex-conform-{VERSION}-{target}"
    folder = stage(f"archive/{name}")
    add_program(folder, wheel)
    kind = "zip" if "windows" in target else "gztar"
    shutil.make_archive(str(out / name), kind, folder.parent, name)


def write_checksums(out: Path) -> None:
    """In the form that `sha256sum --check` reads."""
    files = sorted(one for one in out.glob("codex*") if one.is_file())
    sums = [
        f"{hashlib.sha256(one.read_bytes()).hexdigest()}  {one.name}\n" for one in files
    ]
    (out / "SHA256SUMS").write_text("".join(sums), newline="\n")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=PLATFORMS, help="default: this machine's")
    parser.add_argument(
        "--out",
        type=Path,
        default=ROOT / "dist",
        help="a copy that is there keeps its programs for other systems",
    )
    parser.add_argument(
        "--public",
        metavar="REPOSITORY",
        help="for the registries; give the address of the repository's page",
    )
    parser.add_argument("--quick", action="store_true", help="a debug build, for tests")
    parser.add_argument(
        "--projection", action="store_true", help="only codex-projection"
    )
    parser.add_argument(
        "--into", type=Path, help="only put the scripts in this node_modules"
    )
    return parser.parse_args()


def build_all(options: argparse.Namespace, out: Path) -> None:
    target = options.target or run("rustc", "--print", "host-tuple").strip()
    if target not in PLATFORMS:
        sys.exit(f"error: there are no packages for {target}; use cargo install")
    licences.PROGRAM.check()
    # This may refuse, so it comes before the long build.
    others = npm.other_programs(target, out)
    wheel = wheels.build(options.target, options.quick, out)
    if options.public:
        npm.build_public(wheel, target, options.public, out)
    else:
        npm.build_vendored(wheel, target, others, out)
        wheels.build_for_other_systems(wheel, out)
    build_archive(wheel, target, out)
    # A team that adds a system has this already, and its lock file has the checksum.
    if not others:
        npm.build_projection(options.public, out)


def main() -> None:
    options = read_options()
    if options.into:
        return npm.install_scripts(options.into)
    # maturin, wheel and Zig are beside this Python.
    os.environ["PATH"] = (
        f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    licences.PROJECTION.check()
    if options.projection:
        npm.build_projection(options.public, out)
    else:
        build_all(options, out)
    write_checksums(out)
    print((out / "SHA256SUMS").read_text(), end="")


if __name__ == "__main__":
    main()
