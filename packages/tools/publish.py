"""Publishes what a registry lacks of this version, so that it can be run again after a failure."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from npm import Manifest, manifest_in
from workspace import ROOT, VERSION, command

# The library first, since the program depends on it.
CRATES = ("codex-projection", "codex-conform")


def ask(*words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command(*words), cwd=ROOT, capture_output=True, encoding="utf-8", check=False
    )


def publish(name: str, program: str, *words: str | Path) -> None:
    """It keeps the terminal, where the owner may be asked for a second factor."""
    if subprocess.run(command(program, *words), cwd=ROOT, check=False).returncode != 0:
        sys.exit(f"error: {name} was not published. Run this again to go on from it.")


def is_on_npm(manifest: Manifest) -> bool:
    name = f"{manifest['name']}@{manifest['version']}"
    viewed = ask("npm", "view", "--json", name)
    answer = json.loads(viewed.stdout or "{}")
    if answer.get("error", {}).get("code") == "E404":
        return False
    if viewed.returncode != 0:
        sys.exit(f"{viewed.stderr}error: npm cannot say whether it has {name}")
    if answer.get("repository", {}).get("url") != manifest["repository"]["url"]:
        sys.exit(f"error: npm has a {name} that is not from this repository")
    return True


def publish_to_npm(folder: Path) -> None:
    manifests = {file: manifest_in(file) for file in sorted(folder.glob("*.tgz"))}
    if not manifests:
        sys.exit(f"error: {folder} has no npm package")
    names = {manifest["name"] for manifest in manifests.values()}
    for file, manifest in manifests.items():
        if "repository" not in manifest:
            sys.exit(f"error: {file} is for vendoring; it was built without --public")
        if missing := set(manifest.get("optionalDependencies", {})) - names:
            sys.exit(f"error: {folder} lacks {', '.join(sorted(missing))}")

    # npm leaves out an optional package that is not there yet, and a lock file then lacks it for good.
    for file in sorted(manifests, key=lambda f: "optionalDependencies" in manifests[f]):
        manifest = manifests[file]
        if is_on_npm(manifest):
            print(f"npm has {file.name} already", flush=True)
            continue
        tag = "next" if "-" in manifest["version"] else "latest"
        publish(file.name, "npm", "publish", "--tag", tag, file.resolve())


def publish_crates() -> None:
    for crate in CRATES:
        # Without the flag, cargo would answer from the checkout.
        found = ask("cargo", "info", "--registry", "crates-io", f"{crate}@{VERSION}")
        if found.returncode == 0:
            print(f"crates.io has {crate} {VERSION} already", flush=True)
            continue
        publish(crate, "cargo", "publish", "--locked", "--package", crate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    registries = parser.add_subparsers(dest="registry", required=True)
    to_npm = registries.add_parser("npm")
    to_npm.add_argument("folder", type=Path, help="with the packages of every system")
    registries.add_parser("crates")
    options = parser.parse_args()
    if options.registry == "npm":
        publish_to_npm(options.folder)
    else:
        publish_crates()


if __name__ == "__main__":
    main()
