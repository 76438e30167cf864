"""Install programs from conda-forge into the running virtual environment, unless they are on PATH.

Usage: python scripts/obtain.py llama.cpp browser ollama
"""

import asyncio
import shutil
import sys
from pathlib import Path

import rattler

# The packages of each tool, and the sets of programs of which any one will do. The last set is theirs.
TOOLS = {
    "llama.cpp": (["llama.cpp ==9222 cpu*"], [["llama-perplexity", "llama-completion", "llama-quantize"]]),
    "ollama": (["ollama 0.24.* cpu*"], [["ollama"]]),
    "browser": (["firefox", "geckodriver"], [["chromium", "chromedriver"], ["firefox", "geckodriver"]]),
}


async def install(packages: list[str], prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def obtain(name: str) -> None:
    packages, choices = TOOLS[name]
    if any(all(map(shutil.which, programs)) for programs in choices):
        return
    print(f"Installing {name} from conda-forge", file=sys.stderr)
    prefix = Path(sys.prefix, "conda", name)
    asyncio.run(install(packages, prefix))
    for program in (prefix / "bin").iterdir():
        if program.name in choices[-1] or program.name.startswith("llama-"):
            link = Path(sys.prefix, "bin", program.name)
            link.unlink(missing_ok=True)
            link.symlink_to(program)


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix or not set(sys.argv[1:]) <= TOOLS.keys():
        sys.exit(f"Run this in a virtual environment, and name any of: {', '.join(TOOLS)}")
    for tool in sys.argv[1:]:
        obtain(tool)
