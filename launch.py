#!/usr/bin/env python3
"""Install PDPrior Cam into `.venv` beside this file, then start it or its tests.

    python3 launch.py [--with-paper] [ARGUMENTS OF pdprior-cam]
    python3 launch.py test [ARGUMENTS OF pytest]

It runs on Python 3.11 or later, and needs the network only to install. uv finds or downloads the
Python version in `.python-version`, and installs the package versions in `constraints.txt`.
"""

from __future__ import annotations

import hashlib
import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
UV_ENVIRONMENT = ROOT / ".uv"  # separate, because uv creates and replaces ENVIRONMENT
SCRIPTS_DIRECTORY = "Scripts" if os.name == "nt" else "bin"
EXE_SUFFIX = ".exe" if os.name == "nt" else ""
PYTHON = ENVIRONMENT / SCRIPTS_DIRECTORY / f"python{EXE_SUFFIX}"
UV = UV_ENVIRONMENT / SCRIPTS_DIRECTORY / f"uv{EXE_SUFFIX}"
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
LOCK_FILE = "constraints.txt"  # relative to ROOT: uv splits a constraints path at spaces

BASE_EXTRA = "video"
TORCH_EXTRAS = ("paper", "training")
TEST_EXTRAS = (*TORCH_EXTRAS, "test")
PRINT_CONFIG_DIRECTORY = "from app import paths; print(paths.get_config_directory())"

# A pattern in the output of pip or uv, and the cause with its fix. The first match applies: a
# certificate error is also reported as a failed connection.
FAILURE_CAUSES = {
    r"No space left|not enough space|quota exceeded": "the disk is full. Free some space.",
    r"CERTIFICATE_VERIFY_FAILED|invalid peer certificate": (
        "the server's TLS certificate is not trusted. Behind a proxy, set SSL_CERT_FILE and "
        "PIP_CERT to the file of its root certificate."
    ),
    r"Permission denied|Access is denied|Read-only file system|used by another process": (
        "a file is read-only or in use. Quit PDPrior Cam, and check the permissions of the path "
        "above."
    ),
    r"not a virtual environment": f"{ENVIRONMENT} holds other files. Move them, and delete it.",
    r"No interpreter found|Failed to download.*cpython-3\.": (
        f"Python {PYTHON_VERSION} is not installed, and uv could not download it. Install it, or "
        "check the connection."
    ),
    r"dns error|error sending request|timed out|connection broken by": (
        "the package index is unreachable. Check the connection. To use a mirror, set "
        "UV_DEFAULT_INDEX and PIP_INDEX_URL."
    ),
    r"no wheels with a matching|no usable wheels": (
        "a package named above has no build for this operating system or processor. "
        "docs/install.md lists the supported systems."
    ),
    r"no version of|not found in the|No matching distribution": (
        f"the package index lacks a version that {LOCK_FILE} pins. If it is a mirror, update it."
    ),
}


class SetupError(Exception):
    """A set-up step failed. The message gives the step, the cause and the fix."""


def print_message(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_step(action: str, *command: str | Path) -> None:
    """Run `command` in ROOT and copy its output to stderr. `action` completes "Could not ..."."""
    lines = []
    with subprocess.Popen(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            print_message(line.rstrip())
            lines.append(line)
    if process.returncode:
        raise SetupError(f"Could not {action}: {diagnose_failure(''.join(lines))}")


def diagnose_failure(output: str) -> str:
    text = " ".join(output.split())  # uv wraps long messages
    causes = (cause for pattern, cause in FAILURE_CAUSES.items() if re.search(pattern, text))
    return next(causes, "see the error above.")


def install_uv() -> None:
    """Install the locked version of uv, unless UV_ENVIRONMENT has it."""
    (version,) = re.findall(r"(?m)^uv==(\S+)", (ROOT / LOCK_FILE).read_text(encoding="utf-8"))
    if UV.exists() and any(UV_ENVIRONMENT.glob(f"**/site-packages/uv-{version}.dist-info")):
        return
    print_message(f"Installing uv {version} into {UV_ENVIRONMENT}.")
    try:
        venv.create(UV_ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
    except (subprocess.CalledProcessError, SystemExit):  # Debian's venv module calls sys.exit
        raise SetupError(
            f"Could not install uv: {sys.executable} cannot add pip to a virtual environment. "
            "On Debian or Ubuntu, run: sudo apt install python3-venv"
        ) from None
    pip = (UV.with_name("python"), "-m", "pip", "--disable-pip-version-check")
    run_step("install uv", *pip, "install", "--quiet", "--only-binary=:all:", f"uv=={version}")


def is_environment_compatible() -> bool:
    """Whether ENVIRONMENT has PYTHON_VERSION, and its base interpreter still exists."""
    config_path = ENVIRONMENT / "pyvenv.cfg"
    if not (PYTHON.exists() and config_path.exists()):
        return False
    config = config_path.read_text(encoding="utf-8", errors="replace")
    return PYTHON_VERSION in re.findall(r"(?m)^version(?:_info)? = (\d+\.\d+)", config)


def create_environment() -> None:
    """Create or replace ENVIRONMENT. uv obtains the interpreter before it deletes anything."""
    had_paper_extra = has_paper_extra()
    install_uv()
    print_message(f"Creating {ENVIRONMENT} with Python {PYTHON_VERSION}.")
    options = ("--quiet", "--system-certs", "--no-project", "--clear", f"--python={PYTHON_VERSION}")
    run_step(f"create {ENVIRONMENT}", UV, "venv", *options, ENVIRONMENT)
    if had_paper_extra:
        get_stamp_path("paper").touch()


def get_stamp_path(extra: str) -> Path:
    """Return the file that holds the fingerprint at which `extra` was last installed."""
    return ENVIRONMENT / f"{extra}.stamp"


def compute_fingerprint() -> str:
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", LOCK_FILE))
    return hashlib.sha256(inputs + os.fsencode(ROOT)).hexdigest()


def install_extra(extra: str) -> None:
    """Install or update `extra`, unless its stamp is current.

    Only BASE_EXTRA installs the project itself. The others add packages at the same locked
    versions and replace none, so an app that runs from ENVIRONMENT is not affected.
    """
    stamp_path, fingerprint = get_stamp_path(extra), compute_fingerprint()
    if stamp_path.exists() and stamp_path.read_text() == fingerprint:
        return
    install_uv()
    description = "PDPrior Cam" if extra == BASE_EXTRA else f"the {extra} extra"
    print_message(f"Installing {description} into {ENVIRONMENT}. This can take a few minutes.")
    uv_install = (
        *(UV, "pip", "install", "--system-certs", f"--python={PYTHON}"),
        *(f"--constraints={LOCK_FILE}", f"--build-constraints={LOCK_FILE}"),
        "--compile-bytecode",  # or the first import of torch would compile it during a call
    )
    if extra in TORCH_EXTRAS:
        install_torch(uv_install)
    requirements = (
        ("pip", f"--editable=.[{extra}]")
        if extra == BASE_EXTRA
        else ("--requirements=pyproject.toml", f"--extra={extra}")
    )
    run_step(f"install {description}", *uv_install, *requirements)
    stamp_path.write_text(fingerprint)
    if extra == "paper":
        print_message("If PDPrior Cam is running, restart it to add the preset to its window.")


def install_torch(uv_install: tuple[str | Path, ...]) -> None:
    """Install torch before diffusers, so a running app that finds both finds torch complete.

    On Linux the default build needs about 5 GB of CUDA libraries, so the CPU build is tried
    first, unless UV_TORCH_BACKEND selects a build.
    """
    if sys.platform == "linux" and "UV_TORCH_BACKEND" not in os.environ:
        try:
            run_step("install torch", *uv_install, "--torch-backend=cpu", "torch")
            return
        except SetupError as error:
            if re.search(
                "disk is full|read-only or in use", str(error)
            ):  # a larger build fails too
                raise
            print_message("The CPU build of torch is unavailable. Installing the CUDA build.")
    run_step("install torch", *uv_install, "torch")


def has_paper_extra() -> bool:
    """Whether ENVIRONMENT has or had the extra, whichever program installed it."""
    patterns = ("lib/*/site-packages/diffusers", "Lib/site-packages/diffusers", "paper.stamp")
    return any(path for pattern in patterns for path in ENVIRONMENT.glob(pattern))


def is_paper_requested(arguments: list[str]) -> bool:
    lowered = [argument.lower() for argument in arguments]
    return (
        "--preset=paper" in lowered
        or any(lowered[i : i + 2] == ["--preset", "paper"] for i in range(len(lowered)))
        or lowered == ["set", "preset", "paper"]
    )


def is_paper_saved() -> bool:
    """Whether settings.ini selects the preset.

    The app's own loader is not used, because it imports NumPy and renames an unreadable file.
    """
    command = (PYTHON, "-P", "-X", "utf8", "-c", PRINT_CONFIG_DIRECTORY)
    directory = subprocess.run(command, stdout=subprocess.PIPE).stdout.rstrip(b"\r\n")
    try:
        content = Path(os.fsdecode(directory), "settings.ini").read_bytes()
    except OSError:
        return False
    ascii_content = content.replace(b"\0", b"")  # UTF-16 pads each ASCII character with NUL
    return bool(re.search(rb'(?im)^\s*preset\s*[=:]\s*"?paper\b', ascii_content))


def prepare_environment(arguments: list[str], with_paper: bool) -> None:
    """Install what the command in `arguments` needs, and keep the paper extra up to date."""
    if not is_environment_compatible():
        create_environment()
    install_extra(BASE_EXTRA)
    if arguments[:1] == ["test"]:
        for extra in TEST_EXTRAS:
            install_extra(extra)
    elif with_paper or is_paper_requested(arguments):
        install_extra("paper")
    elif has_paper_extra() or is_paper_saved():
        try:
            install_extra("paper")
        except SetupError as error:  # the other presets work, and the next start tries again
            print_message(f"{error}\nStarting without updating the paper extra.")


def exec_module(module: str, *arguments: str) -> None:
    """Replace this process with `python -m module`, which then owns Ctrl-C and the exit status."""
    command = [str(PYTHON), "-P", "-m", module, *arguments]  # -P: ignore an app.py in the cwd
    if sys.platform == "win32":  # exec would return to the prompt immediately
        signal.signal(signal.SIGINT, lambda *_: None)  # or `run` kills the child during clean-up
        sys.exit(subprocess.run(command, check=False).returncode)
    os.execv(PYTHON, command)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"launch.py needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    arguments = [argument for argument in sys.argv[1:] if argument != "--with-paper"]
    try:
        prepare_environment(arguments, with_paper="--with-paper" in sys.argv[1:])
    except SetupError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"Could not set up {ENVIRONMENT}: {error}")
    except KeyboardInterrupt:
        sys.exit("Set-up was interrupted. Run the command again to resume it.")
    if arguments[:1] == ["test"]:
        os.chdir(ROOT)
        exec_module("pytest", *arguments[1:])
    else:
        exec_module("app", *arguments)


if __name__ == "__main__":
    main()
