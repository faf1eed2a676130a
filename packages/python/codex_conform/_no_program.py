"""The command of the wheel that pip takes where a vendored copy has none for the system."""

import platform
import sys


def main() -> int:
    system = f"{platform.system()} on {platform.machine()}"
    print(
        f"error: this copy of codex-conform has no program for {system}.\n"
        "To add one, run this in a checkout of codex-conform on this machine:\n"
        "  just package --out PATH/TO/YOUR/vendor\n"
        "Then install it, and commit vendor/:\n"
        "  pip install --force-reinstall --no-index --find-links vendor codex-conform",
        file=sys.stderr,
    )
    return 2
