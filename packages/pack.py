"""Builds the wheel, the npm tarballs and an archive for this system, in dist/.

The program is compiled once, for the wheel, and the others take it from there.
"""

import argparse
import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ROOT / "packages"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"][
    "version"
]

# Each target of Rust, with Node's names for its system and its processor.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


def run(program: str, *words: str | Path, cwd: Path = ROOT) -> str:
    # On Windows, npm is a batch file, which only `which` finds.
    found = shutil.which(program) or sys.exit(f"error: {program} is not on PATH")
    done = subprocess.run(
        [found, *words], cwd=cwd, stdout=subprocess.PIPE, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{done.stdout}error: {program} failed")
    return done.stdout


def stage(name: str, readme: Path = PACKAGES / "README.md") -> Path:
    """A new folder with the papers that every package has."""
    # As deep as packages/python, so that its path to the crate holds.
    folder = ROOT / "target" / f"package-{name}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for paper in (
        ROOT / "LICENSE",
        ROOT / "NOTICE",
    ):
        shutil.copy(paper, folder)
    shutil.copy(readme, folder / "README.md")
    return folder


def build_wheel(target: str | None, is_quick: bool, out: Path) -> Path:
    folder = stage("wheel")
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGES / "python", folder, dirs_exist_ok=True, ignore=skipped)
    flags = ["--target", target] if target else []
    if not is_quick:
        flags.append("--release")
    if not is_quick and sys.platform == "linux":
        flags += ["--zig", "--compatibility", "manylinux_2_28"]
    run("maturin", "build", "--locked", "--out", "built", *flags, cwd=folder)
    return Path(shutil.copy(next(folder.glob("built/*.whl")), out))


def stage_program(name: str, wheel: Path) -> Path:
    folder = stage(name)
    with zipfile.ZipFile(wheel) as archive:
        [member] = [one for one in archive.namelist() if ".data/scripts/" in one]
        program = folder / Path(member).name
        program.write_bytes(archive.read(member))
    program.chmod(0o755)
    return folder


def pack_npm(folder: Path, manifest: dict[str, object], out: Path) -> None:
    text = json.dumps({**manifest, "version": VERSION}, indent=2)
    (folder / "package.json").write_text(text + "\n")
    run("npm", "pack", "--silent", "--pack-destination", out, cwd=folder)


def compile_typescript(package: str, folder: Path) -> None:
    run(
        "npx", "--no", "--", "tsc", "-p", PACKAGES / package, "--outDir", folder / "lib"
    )


def stage_projection() -> Path:
    """`.ci/wasm` has compiled the module. The package is the same for every system."""
    folder = stage("projection", readme=ROOT / "docs/typescript.md")
    compile_typescript("projection", folder)
    module = base64.b64encode((ROOT / "target/projection.wasm").read_bytes()).decode()
    (folder / "lib/compiled.js").write_text(f'export const COMPILED = "{module}";\n')
    return folder


def stage_helpers() -> Path:
    folder = stage("npm")
    compile_typescript("node", folder)
    return folder


def manifest_of(package: str) -> dict[str, object]:
    text = (PACKAGES / package / "package.json").read_text()
    return dict(json.loads(text))


def install_scripts(modules: Path) -> None:
    """Both npm packages, without the program."""
    for package, folder in (
        ("projection", stage_projection()),
        ("node", stage_helpers()),
    ):
        shutil.copy(PACKAGES / package / "package.json", folder)
        name = str(manifest_of(package)["name"])
        shutil.copytree(folder, modules / name, dirs_exist_ok=True)


def build_npm(wheel: Path, target: str, is_public: bool, out: Path) -> None:
    manifest = manifest_of("node")
    system, processor = PLATFORMS[target]
    own = {
        "name": f"codex-conform-{system}-{processor}",
        "description": f"The program of codex-conform, for {target}",
        "license": manifest["license"],
        "os": [system],
        "cpu": [processor],
        **({"libc": ["glibc"]} if system == "linux" else {}),
        "preferUnplugged": True,
    }
    pack_npm(stage_program("platform", wheel), own, out)

    if is_public:
        names = ["-".join(["codex-conform", *pair]) for pair in PLATFORMS.values()]
        manifest["optionalDependencies"] = dict.fromkeys(names, VERSION)
    # Otherwise pnpm, and `npm ci` from npm 11 on, would fail to find them in the registry.
    pack_npm(stage_helpers(), manifest, out)


def build_archive(wheel: Path, target: str, out: Path) -> None:
    name = f"codex-conform-{VERSION}-{target}"
    folder = stage_program(f"archive/{name}", wheel)
    kind = "zip" if "windows" in target else "gztar"
    shutil.make_archive(str(out / name), kind, folder.parent, name)


def write_checksums(out: Path) -> None:
    """In the form that `sha256sum --check` reads."""
    files = sorted(out.glob("codex*"))
    sums = [
        f"{hashlib.sha256(one.read_bytes()).hexdigest()}  {one.name}\n" for one in files
    ]
    (out / "SHA256SUMS").write_text("".join(sums), newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=PLATFORMS, help="default: this machine's")
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument(
        "--public",
        action="store_true",
        help="for the registries, which have every platform",
    )
    parser.add_argument("--quick", action="store_true", help="a debug build, for tests")
    parser.add_argument(
        "--projection", action="store_true", help="only codex-projection"
    )
    parser.add_argument(
        "--into", type=Path, help="only put the scripts in this node_modules"
    )
    options = parser.parse_args()
    if options.into:
        return install_scripts(options.into)
    target = options.target or run("rustc", "--print", "host-tuple").strip()
    if target not in PLATFORMS:
        sys.exit(f"error: there are no packages for {target}; use cargo install")

    # maturin and Zig are beside this Python.
    os.environ["PATH"] = (
        f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    pack_npm(stage_projection(), manifest_of("projection"), out)
    if not options.projection:
        wheel = build_wheel(options.target, options.quick, out)
        build_npm(wheel, target, options.public, out)
        build_archive(wheel, target, out)
    write_checksums(out)
    print((out / "SHA256SUMS").read_text(), end="")


if __name__ == "__main__":
    main()
