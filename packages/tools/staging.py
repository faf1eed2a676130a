"""The folders from which packages are made."""

import shutil
import zipfile
from pathlib import Path

import licences
from workspace import PACKAGES, ROOT


def stage(
    name: str,
    readme: Path = PACKAGES / "README.md",
    linked: licences.Linked = licences.PROGRAM,
) -> Path:
    """A new folder with the README and the licences that every package has."""
    # As deep as packages/python, so that its path to the crate holds.
    folder = ROOT / "target" / f"package-{name}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.copy(ROOT / "NOTICE", folder)
    shutil.copy(linked.file, folder / "THIRD-PARTY-LICENSES.txt")
    shutil.copy(readme, folder / "README.md")
    return folder


def add_program(folder: Path, wheel: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel) as archive:
        [member] = [one for one in archive.namelist() if ".data/scripts/" in one]
        program = folder / Path(member).name
        program.write_bytes(archive.read(member))
    program.chmod(0o755)
