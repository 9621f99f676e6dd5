"""Builds the .deb: the bundle in /opt, the system configuration and the desktop entries."""

import hashlib
import shutil
from pathlib import Path
from string import Template

from app.display import QT_LIBRARIES, WAYLAND_LIBRARIES, X11_LIBRARIES
from app.doctor.linux import setup
from installers.bundle import assemble_bundle
from installers.project import INSTALLERS_DIRECTORY, LINUX, VERSION, BuildOptions, run_tool

PREFIX = Path("/opt/pdprior-cam")
# A symlink that manage-snapshots creates. Unversioned, because autostart entries record this path.
PYTHON = PREFIX / "bin/python3"
# Release 0.1.0 recorded bin/python3.11 there, and a package cannot edit users' files.
FIRST_RELEASE_PYTHON = "bin/python3.11"
WINDOW_LIBRARIES = (QT_LIBRARIES | X11_LIBRARIES | WAYLAND_LIBRARIES).values()
PRUNE_DROP_IN = f"[Service]\nExecStartPre=-{PREFIX}/manage-snapshots prune\n"
ENTRY_POINT_SCRIPT = f"""#!{PYTHON} -I
from app.cli import main

if __name__ == "__main__":
    main()
"""


def build_deb(options: BuildOptions) -> Path:
    root = options.staging_directory / "root"
    prefix = root / PREFIX.relative_to("/")
    assemble_bundle(LINUX, prefix, prefix / "licences", options.staging_directory)
    (prefix / FIRST_RELEASE_PYTHON).symlink_to(PYTHON.name)
    shutil.copy(INSTALLERS_DIRECTORY / "linux/manage-snapshots", prefix)
    shutil.copy(INSTALLERS_DIRECTORY / "linux/sitecustomize.py", prefix / LINUX.site_packages_path)
    shutil.copy(INSTALLERS_DIRECTORY / "stop.py", prefix)
    add_system_files(root)
    add_control_files(root)
    run_tool("chmod", "-R", "u+w,go=rX", root)
    deb = options.output_directory / f"pdprior-cam_{VERSION}_amd64.deb"
    level = "-z3" if options.fast_compression else "-z6"  # lower levels exceed the size limit
    run_tool("dpkg-deb", "--root-owner-group", "-Zxz", level, "--build", root, deb)
    return deb


def add_system_files(root: Path) -> None:
    setup.write_files(setup.PACKAGED_DIRECTORY, PYTHON, root)
    setup.install_menu_entry(root / "usr/share", "pdprior-cam")
    licence = (root / PREFIX.relative_to("/") / "licences/LICENSE").read_text()
    copyright_text = f"{licence}\nThird-party licences: {PREFIX}/licences\n"
    for name, text in {
        "usr/bin/pdprior-cam": ENTRY_POINT_SCRIPT,
        # TryExec: dpkg keeps this conffile when the package is removed but not purged.
        "etc/xdg/autostart/pdprior-cam.desktop": setup.format_menu_entry("pdprior-cam --background")
        + "TryExec=pdprior-cam\n",
        f"usr/lib/{setup.SERVICE_FILE}.d/prune.conf": PRUNE_DROP_IN,
        "usr/share/doc/pdprior-cam/copyright": copyright_text,
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "usr/bin/pdprior-cam").chmod(0o755)


def add_control_files(root: Path) -> None:
    files = sorted(path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
    control_directory = shutil.copytree(INSTALLERS_DIRECTORY / "linux/DEBIAN", root / "DEBIAN")
    control = Template((control_directory / "control").read_text()).substitute(
        version=VERSION,
        size_kib=sum(path.stat().st_size for path in files) // 1024,
        window_libraries=", ".join(WINDOW_LIBRARIES),
    )
    (control_directory / "control").write_text(control)
    md5_lines = (
        f"{hashlib.md5(p.read_bytes()).hexdigest()}  {p.relative_to(root)}\n" for p in files
    )
    (control_directory / "md5sums").write_text("".join(md5_lines))
