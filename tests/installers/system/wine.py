"""A temporary wine prefix, on a virtual display and without network access."""

import os
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen, check_call

TIMEOUT_S = 240
# pydantic-core imports this DLL, which Windows has and wine 8 lacks. Its one export is forwarded
# to RtlGenRandom, which takes the same arguments.
BCRYPTPRIMITIVES_DEF = """LIBRARY bcryptprimitives.dll
EXPORTS ProcessPrng = advapi32.SystemFunction036
"""


class Wine:
    def __init__(self, prefix, display):
        self.drive_c = prefix / "drive_c"
        self.pipes = []
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(prefix.parent),
            "LANG": "C.UTF-8",
            "DISPLAY": display,
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            # Disable download prompts. Use the bundle's ucrtbase: wine 8's lacks NumPy's symbols.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=;ucrtbase=n,b",
        }

    def start(self, *command, program="wine", **options):
        isolated = ["unshare", "--net", program, *map(str, command)]
        return Popen(isolated, env=self.environment, **options)

    def run(self, *command, check=True):
        """Return the output. The pipe stays open, because child processes may still write."""
        with self.start(*command, stdin=PIPE, stdout=PIPE, stderr=STDOUT) as process:
            try:
                process.wait(TIMEOUT_S)
            finally:
                process.kill()
            self.pipes.append(os.dup(process.stdout.fileno()))
            os.set_blocking(process.stdout.fileno(), False)
            output = (process.stdout.read() or b"").decode(errors="replace")
        assert process.returncode == 0 or not check, f"{command}: {process.returncode}\n{output}"
        return output.split('wine32:i386"\n')[-1]  # Debian's wine prints a wine32 notice first

    def read_registry(self):
        """Return every key and value under Software in HKLM and HKCU, one string each."""
        lines = set()
        for hive in ("HKLM", "HKCU"):
            self.run("reg", "export", rf"{hive}\Software", r"C:\keys.reg", "/y")
            dump = self.drive_c / "keys.reg"
            for block in dump.read_text("utf-16").replace("\\\n  ", "").split("\n\n"):
                key, *values = block.strip().split("\n")
                lines |= {key, *(f"{key} {value}" for value in values)}
            dump.unlink()
        return lines

    def list_files(self):
        return {path.relative_to(self.drive_c) for path in self.drive_c.rglob("*")}

    def install_bcryptprimitives(self):
        definition = self.drive_c / "windows/system32/bcryptprimitives.def"
        definition.write_text(BCRYPTPRIMITIVES_DEF)
        linker = ["x86_64-w64-mingw32-ld", "--shared", "--entry=0"]
        check_call([*linker, "-o", definition.with_suffix(".dll"), definition])
        definition.unlink()


@contextmanager
def create_wine_prefix(directory: Path):
    xvfb_command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0"]
    with Popen([*xvfb_command, "1024x768x24"], stdout=PIPE, text=True) as xvfb:
        (directory / "prefix").mkdir()
        wine = Wine(directory / "prefix", f":{xvfb.stdout.readline().strip()}")
        try:
            wine.start("--persistent", program="wineserver").wait()
            wine.run("wineboot", "--init")
            wine.run("winecfg", "-v", "win10")
            wine.install_bcryptprimitives()
            yield wine
        finally:
            wine.start("--kill", program="wineserver").wait()
            xvfb.terminate()
            for pipe in wine.pipes:
                os.close(pipe)
