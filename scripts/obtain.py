"""Install programs from conda-forge into the running virtual environment, unless they are on PATH.

Usage: python scripts/obtain.py llama.cpp browser ollama
"""

import asyncio
import os
import shlex
import shutil
import sys
from pathlib import Path

import rattler

# conda-forge's Firefox is Mozilla's own build, which expects a desktop's libraries and fonts.
DESKTOP = ["gtk3", "alsa-lib", "dbus", "xorg-libxcomposite", "xorg-libxcursor", "fonts-conda-ecosystem"]
FIREFOX = ["firefox", "geckodriver", *(DESKTOP if sys.platform == "linux" else [])]
LLAMA = [f"llama-{name}" for name in ("perplexity", "completion", "quantize", "results", "tokenize")]

# The packages of each tool, and the sets of programs of which any one will do. The last set is theirs.
TOOLS = {
    "llama.cpp": (["llama.cpp ==9222 cpu*"], [LLAMA]),
    "ollama": (["ollama 0.24.* cpu*"], [["ollama"]]),
    "browser": (FIREFOX, [["chromium", "chromedriver"], ["firefox", "geckodriver"]]),
}


async def install(packages: list[str], prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def expose(program: Path, prefix: Path) -> None:
    """Put a program on the environment's PATH. Firefox alone does not know where its libraries are."""
    entry = Path(sys.prefix, "bin", program.name)
    entry.unlink(missing_ok=True)
    if program.name == "firefox":
        libraries, command = shlex.quote(str(prefix / "lib")), shlex.quote(str(program))
        entry.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {command} "$@"\n')
        entry.chmod(0o755)
    else:
        entry.symlink_to(program)


def obtain(name: str) -> None:
    packages, choices = TOOLS[name]
    prefix, record = Path(sys.prefix, "conda", name), Path(sys.prefix, "conda", f"{name}.txt")
    found = any(all(map(shutil.which, programs)) for programs in choices)
    outdated = prefix.exists() and not (record.exists() and record.read_text() == repr(packages))
    if found and not outdated:
        return
    print(f"Installing {name} from conda-forge", file=sys.stderr)
    asyncio.run(install(packages, prefix))
    for program in (prefix / "bin").iterdir():
        if program.name in choices[-1] or program.name.startswith("llama-"):
            expose(program, prefix)
    record.write_text(repr(packages))


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix or not set(sys.argv[1:]) <= TOOLS.keys():
        sys.exit(f"Run this in a virtual environment, and name any of: {', '.join(TOOLS)}")
    for tool in sys.argv[1:]:
        obtain(tool)
    # rattler's threads cannot be joined, and one that is still running aborts the interpreter's shutdown.
    os._exit(0)
