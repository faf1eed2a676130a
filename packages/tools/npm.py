"""Builds the npm packages."""

import base64
import json
import shutil
import sys
import tarfile
from pathlib import Path
from typing import Any

import licences
from staging import add_program, stage
from workspace import PACKAGES, PLATFORMS, ROOT, VERSION, commit, run

Manifest = dict[str, Any]

VENDORED = f"codex-conform-{VERSION}.tgz"
# Where a vendored tarball has a folder for each system. `binary.ts` looks there.
PROGRAMS = "programs"
EXECUTABLES = ("codex-conform", "codex-conform.exe", "launcher.js")


def manifest_of(package: str) -> Manifest:
    return dict(json.loads((PACKAGES / package / "package.json").read_text()))


def manifest_in(tarball: Path) -> Manifest:
    with tarfile.open(tarball) as archive:
        file = archive.extractfile("package/package.json")
        return dict(json.load(file or sys.exit(f"error: {tarball} has no manifest")))


def repository_field(repository: str) -> dict[str, str]:
    return {"type": "git", "url": f"git+{repository}.git"}


def compile_typescript(package: str, folder: Path) -> None:
    run(
        "npx", "--no", "--", "tsc", "-p", PACKAGES / package, "--outDir", folder / "lib"
    )


def stage_projection() -> Path:
    """`.ci/wasm` has compiled the module. The package is the same for every system."""
    folder = stage("projection", ROOT / "docs/typescript.md", licences.PROJECTION)
    compile_typescript("projection", folder)
    module = base64.b64encode((ROOT / "target/projection.wasm").read_bytes()).decode()
    (folder / "lib/compiled.js").write_text(f'export const COMPILED = "{module}";\n')
    return folder


def stage_helpers() -> Path:
    folder = stage("npm")
    compile_typescript("node", folder)
    return folder


def with_plain_metadata(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Windows has no modes, so `npm pack` there would spoil the other systems' programs."""
    is_executable = member.isdir() or Path(member.name).name in EXECUTABLES
    member.mode = 0o755 if is_executable else 0o644
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def pack(folder: Path, manifest: Manifest, repository: str | None, out: Path) -> None:
    manifest = {**manifest, "version": VERSION, "gitHead": commit()}
    # Trusted publishing compares it with the repository of the workflow.
    if repository:
        manifest["repository"] = repository_field(repository)
        manifest["publishConfig"] = {"access": "public"}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    with tarfile.open(out / f"{manifest['name']}-{VERSION}.tgz", "w:gz") as archive:
        for file in sorted(one for one in folder.rglob("*") if one.is_file()):
            name = f"package/{file.relative_to(folder).as_posix()}"
            archive.add(file, name, filter=with_plain_metadata)


def install_scripts(modules: Path) -> None:
    """Both npm packages, without the program."""
    for package, folder in (
        ("projection", stage_projection()),
        ("node", stage_helpers()),
    ):
        shutil.copy(PACKAGES / package / "package.json", folder)
        name = manifest_of(package)["name"]
        shutil.copytree(folder, modules / name, dirs_exist_ok=True)


def build_projection(repository: str | None, out: Path) -> None:
    pack(stage_projection(), manifest_of("projection"), repository, out)


def build_public(wheel: Path, target: str, repository: str, out: Path) -> None:
    """In the registry each system's program is a package, so that a user downloads only one."""
    manifest = manifest_of("node")
    system, processor = PLATFORMS[target].split("-")
    own = {
        "name": f"codex-conform-{PLATFORMS[target]}",
        "description": f"The program of codex-conform, for {target}",
        "license": manifest["license"],
        "os": [system],
        "cpu": [processor],
        **({"libc": ["glibc"]} if system == "linux" else {}),
        "preferUnplugged": True,
    }
    folder = stage("platform")
    add_program(folder, wheel)
    pack(folder, own, repository, out)

    names = [f"codex-conform-{platform}" for platform in PLATFORMS.values()]
    manifest["optionalDependencies"] = dict.fromkeys(names, VERSION)
    pack(stage_helpers(), manifest, repository, out)


def other_programs(target: str, out: Path) -> dict[str, bytes]:
    """Those for other systems in the vendored tarball that is in `out`, by their paths in it."""
    tarball = out / VENDORED
    if not tarball.exists():
        return {}
    known = {
        f"{PROGRAMS}/{platform}/{name}"
        for platform in PLATFORMS.values()
        for name in EXECUTABLES
        if platform != PLATFORMS[target]
    }
    programs = {}
    with tarfile.open(tarball) as archive:
        for member in archive:
            path = member.name.removeprefix("package/")
            if path in known and (file := archive.extractfile(member)):
                programs[path] = file.read()
    theirs = manifest_in(tarball).get("gitHead")
    # The helpers fit only the program that they were built with.
    if programs and theirs != commit():
        systems = ", ".join(Path(path).parent.name for path in programs)
        sys.exit(
            f"error: {tarball} has the program for {systems} from the commit {theirs}, "
            "and this checkout is at another. To add this system, check that commit out. "
            "To move the whole team to this one, delete that file and the wheels beside it."
        )
    return programs


def build_vendored(
    wheel: Path, target: str, others: dict[str, bytes], out: Path
) -> None:
    """One tarball that installs on any system, with the program of each that has been built."""
    folder = stage_helpers()
    add_program(folder / PROGRAMS / PLATFORMS[target], wheel)
    for path, program in others.items():
        (folder / path).parent.mkdir()
        (folder / path).write_bytes(program)
    pack(folder, {**manifest_of("node"), "preferUnplugged": True}, None, out)
