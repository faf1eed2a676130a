"""Builds the Python packages."""

import shutil
import sys
from pathlib import Path

from staging import stage
from workspace import PACKAGES, commit, run


def build(target: str | None, is_quick: bool, out: Path) -> Path:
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


def build_for_other_systems(wheel: Path, out: Path) -> None:
    """A wheel that pip takes where no other fits. Its command says how to get the program."""
    folder = stage("wheel-any")
    run("wheel", "unpack", "--dest", folder / "unpacked", wheel)
    [contents] = (folder / "unpacked").iterdir()
    [program] = contents.glob("*.data")
    shutil.rmtree(program)
    [entry_points] = contents.glob("*.dist-info/entry_points.txt")
    with entry_points.open("a") as file:
        file.write(
            "\n[console_scripts]\ncodex-conform=codex_conform._no_program:main\n"
        )
    if built_from := commit():
        module = contents / "codex_conform/_no_program.py"
        checkout = "a checkout of codex-conform"
        text = module.read_text()
        module.write_text(
            text.replace(checkout, f"{checkout} at the commit {built_from}")
        )
    run("wheel", "pack", "--dest-dir", folder, contents)
    [packed] = folder.glob("*.whl")
    name = run("wheel", "tags", "--platform-tag", "any", packed).strip()
    shutil.copy(folder / name, out)
