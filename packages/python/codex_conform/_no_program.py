"""The command of the wheel that pip takes where a vendored copy has none for the system."""

import platform
import sys

# The wheel's build puts the commit here, if it has one.
CHECKOUT = "a checkout of codex-conform"


def main() -> int:
    system = f"{platform.system()} on {platform.machine()}"
    print(
        f"error: this copy of codex-conform has no program for {system}.\n"
        f"To add one, run this on this machine, in {CHECKOUT}:\n"
        "  just package --out PATH/TO/YOUR/vendor\n"
        "Then install it, and commit vendor/:\n"
        "  pip install --force-reinstall --no-index --find-links vendor codex-conform",
        file=sys.stderr,
    )
    return 2
