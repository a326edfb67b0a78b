"""Make a virtual environment and install the project in it, with the right CuPy where there is an NVIDIA card.

python scripts/setup_environment.py FOLDER [EXTRAS]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path


def has_nvidia_card() -> bool:
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


def main(folder: str, extras: str = "") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("error: nnue needs Python 3.11 or newer; try: make PYTHON=python3.12 ...")
    python = Path(folder, "Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists() or subprocess.run([python, "-m", "pip", "--version"], capture_output=True).returncode:
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")

    def install(extras: str) -> None:
        project = str(Path(__file__).absolute().parents[1]) + (f"[{extras}]" if extras else "")
        if subprocess.run([python, "-m", "pip", "install", "--editable", project]).returncode:
            sys.exit("error: pip could not install the dependencies")

    install(extras)
    if has_nvidia_card():  # CuPy must match the CUDA of whichever PyTorch pip chose
        cuda = subprocess.check_output([python, "-c", "import torch; print(torch.version.cuda or '')"], text=True)
        if cuda.strip():
            install("cuda" + cuda.split(".")[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
