"""The .deb and `doctor --fix` in the Linux guest, on a real v4l2loopback."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from PIL import Image

from app.doctor.linux.setup import RECEIVE_BUFFER_BYTES
from installers.project import LINUX, ROOT, get_cache_directory
from tests.system import guest

pytestmark = pytest.mark.timeout(3300)  # two boots of 1500 s
APP_CAMERAS = {"PDPrior Cam": "/dev/video50"}
OTHER_CAMERAS = {"Other Cam": "/dev/video7"}
ADD_OTHER_CAMERA = """
echo 'options v4l2loopback video_nr=7 card_label="Other Cam"' >/etc/modprobe.d/other.conf
modprobe v4l2loopback
"""
FIRST_RELEASE_COMMIT = "0553ca8"
DISABLE_AUTOSTART = "from app import autostart; autostart.create_autostart().enabled = False"
# Release 0.1.0's API, resolved by name so that a rename in the current code does not change it.
RELEASE_DISABLE_AUTOSTART = "import app.autostart as a; vars(a)['login']().enabled = False"
KERNEL_MODULE_CONTROL = """Package: guest-kernel
Version: 1
Architecture: all
Maintainer: none
Provides: v4l2loopback-modules
Description: declares the v4l2loopback module that the guest kernel includes
"""


def run_shell(command, **options):
    result = subprocess.run(["bash", "-ec", command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def read_cameras(guest_directory, stage):
    listing = (guest_directory / f"cameras-{stage}.txt").read_text()
    return {name: f"/dev/{node}" for node, name in re.findall(r"(video\d+)/name:(.+)", listing)}


@pytest.fixture(scope="module")
def deb(build_installer):
    return build_installer("linux", "*.deb")


@pytest.fixture(scope="module")
def package_root(deb, tmp_path_factory):
    root = tmp_path_factory.mktemp("package_root")
    subprocess.run(["dpkg-deb", "--extract", deb, root], check=True)
    return root


@pytest.fixture(scope="module")
def release_checkout(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE_COMMIT], cwd=ROOT)
    subprocess.run(["tar", "--extract"], input=archive, cwd=directory, check=True)
    return directory


@pytest.fixture(scope="module")
def release_deb(release_checkout):
    """The .deb of release 0.1.0, built by that release's scripts and cached between runs."""
    directory = get_cache_directory() / f"release-{FIRST_RELEASE_COMMIT}"
    if not any(directory.glob("*.sha256")):
        # Its build script runs the first python3 on PATH, and its pinned tools support this one.
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        command = [release_checkout / "installers/build", "linux", "--quick", "--dist", directory]
        subprocess.run(command, env=os.environ | {"PATH": path}, check=True)
    (deb,) = directory.glob("*.deb")
    return deb


@pytest.fixture(scope="module")
def guest_deb(deb, tmp_path_factory):
    """`deb` with the same data in zstd, because xz takes minutes to decompress under emulation."""
    directory = tmp_path_factory.mktemp("guest_deb")
    script = """
        ar x "$0" debian-binary control.tar.xz
        dpkg-deb --fsys-tarfile "$0" | zstd -1 -o data.tar.zst
        ar rc package.deb debian-binary control.tar.xz data.tar.zst
    """
    subprocess.run(["bash", "-eo", "pipefail", "-c", script, deb], cwd=directory, check=True)
    return directory / "package.deb"


@pytest.fixture
def guest_directory(guest_deb, tmp_path, demo_image):
    """The guest's /out. next.deb is the package with a later version than first.deb."""
    for script in Path(__file__).parent.glob("package_*.sh"):
        script.copy_into(tmp_path)
    # A still of the demo, because rendering the demo takes minutes under emulation.
    Image.fromarray(demo_image).reduce(2).save(tmp_path / "portrait.png")
    (tmp_path / "kernel-module/DEBIAN").mkdir(parents=True)
    (tmp_path / "kernel-module/DEBIAN/control").write_text(KERNEL_MODULE_CONTROL)
    script = """
        dpkg-deb --build kernel-module
        cp "$0" first.deb && cp "$0" next.deb
        dpkg-deb --control first.deb && sed -i '/^Version/s/$/+next/' DEBIAN/control
        control=$(ar t first.deb | grep control)
        tar -C DEBIAN -caf "$control" . && ar r next.deb "$control"
    """
    subprocess.run(["bash", "-ec", script, guest_deb], cwd=tmp_path, check=True)
    return tmp_path


def test_package_depends_on_v4l2loopback_and_aravis(deb):
    plan = run_shell(f"apt-get --simulate -o Dir::State::status=/dev/null install '{deb}'")
    assert {"v4l2loopback-dkms", "libaravis-0.8-0"} <= set(re.findall(r"Inst (\S+)", plan))


def test_desktop_entries_are_valid(package_root):
    entries = [
        *package_root.glob("usr/share/applications/*"),
        *package_root.glob("etc/xdg/autostart/*"),
    ]
    assert len(entries) == 2
    assert subprocess.check_output(["desktop-file-validate", *entries]) == b""


def test_symbol_versions_are_available_on_ubuntu_22_04(package_root):
    symbols = run_shell("find opt -type f -name '*.so*' -exec objdump -p {} +", cwd=package_root)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 35
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))) <= 30


def test_bundle_contains_every_tracked_file_of_the_shipped_packages(package_root):
    site_packages = package_root / "opt/pdprior-cam" / LINUX.site_packages_path
    names = run_shell("git ls-files app capture pdprior pipeline ui", cwd=ROOT).splitlines()
    assert names
    assert not [name for name in names if not (site_packages / name).exists()]
    assert not (site_packages / "training").exists()


def test_bundled_python_loads_every_module_and_model(package_root):
    """Under X, so that Qt's plug-in loads too."""
    prefix = package_root / "opt/pdprior-cam"
    script = Path(__file__).with_name("import_all.py")
    command = [
        "xvfb-run",
        "-a",
        "env",
        "QT_QPA_PLATFORM=xcb",
        prefix / LINUX.python_path,
        "-I",
        script,
    ]
    loaded = subprocess.check_output(command, text=True)
    assert "libqxcb.so" in loaded
    assert all(str(prefix) in line for line in loaded.splitlines() if "python" in line)


def test_bundle_reads_heic(package_root, heic_photo, tmp_path):
    python = package_root / "opt/pdprior-cam" / LINUX.python_path
    subprocess.run([python, "-Im", "app", "process", heic_photo, tmp_path / "out.png"], check=True)
    with Image.open(tmp_path / "out.png") as image:
        assert image.size == (64, 48)


def test_running_process_and_its_workers_keep_their_version_after_an_upgrade(
    package_root, tmp_path
):
    prefix = tmp_path / "pdprior-cam"
    run_shell(f"cp --archive --link {package_root}/opt/pdprior-cam {prefix}")
    module = prefix / LINUX.site_packages_path / "installed_version.py"

    def install_version(version):
        module.unlink(missing_ok=True)  # dpkg also replaces a file with a new inode
        module.write_text(f"import sys\ndef get_version(): return {version}, sys.prefix\n")
        subprocess.run([prefix / "manage-snapshots", "activate"], check=True)

    script = """if True:
        import multiprocessing, sys
        print(sys.executable, flush=True)
        input()
        from installed_version import get_version
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(get_version()[0], pool.apply(get_version) == get_version())
    """
    command = [prefix / "bin/python3", "-IBc", script]
    install_version(1)
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as running:
        assert running.stdout.readline() == f"{prefix}/bin/python3\n"
        install_version(2)
        install_version(3)
        assert len(list(prefix.glob("snapshots/*"))) == 2
        assert running.communicate("\n")[0] == "1 True\n"
    subprocess.run([prefix / "manage-snapshots", "prune"], check=True)
    assert len(list(prefix.glob("snapshots/*"))) == 1
    assert subprocess.check_output(command, input="\n", text=True).endswith("3 True\n")


@pytest.mark.parametrize(
    ("other_cameras", "from_release"),
    [({}, False), (OTHER_CAMERAS, False), ({}, True)],
    ids=["alone", "after another program", "from release 0.1.0"],
)
def test_install_read_upgrade_reboot_and_purge(
    request, guest_directory, other_cameras, from_release, correlate_with_demo, glare_video
):
    def read_observation(name):
        return (guest_directory / name).read_text()

    autostart_script, stages, variables = DISABLE_AUTOSTART, ["installed", "upgraded"], ""
    processes_video = not (other_cameras or from_release)
    if processes_video:
        glare_video.path.copy(guest_directory / "glare.mp4")
    if from_release:
        request.getfixturevalue("release_deb").copy(guest_directory / "first.deb")
        autostart_script, variables = RELEASE_DISABLE_AUTOSTART, "FROM_RELEASE=1\n"
        stages.append("restarted")
    (guest_directory / "disable_autostart.py").write_text(autostart_script)
    disk = guest.create_disk(guest_directory / "disk.ext4")
    for script in (
        (ADD_OTHER_CAMERA if other_cameras else "") + "source /out/package_first_boot.sh",
        "source /out/package_second_boot.sh",
    ):
        guest.run(variables + script, guest_directory, 4, timeout_s=1500, systemd_disk=disk)
    disk.unlink()

    for stage in ("installed", "restarted"):
        assert read_cameras(guest_directory, stage) == APP_CAMERAS | other_cameras
        assert int(read_observation(f"rmem_max-{stage}.txt")) == RECEIVE_BUFFER_BYTES
    for stage in stages:
        i420 = np.fromfile(guest_directory / f"{stage}.yuv", np.uint8).reshape(1080, 1280)
        assert correlate_with_demo(i420[:720]) > 0.8
    assert ("quit it and start it again" in read_observation("upgrade.txt")) == from_release
    if not from_release:
        (installed,), (upgraded,), (after_call,) = (
            read_observation(f"interpreters-{stage}.txt").splitlines()
            for stage in ("installed", "upgraded", "after-call")
        )
        assert installed == upgraded != after_call
    assert len(read_observation("snapshots.txt").splitlines()) == 1
    if processes_video:
        glare_video.assert_glare_is_reduced(guest_directory / "processed.mp4")
    assert json.loads(read_observation("status.json"))["strength"] == 0.4
    assert read_cameras(guest_directory, "purged") == other_cameras
    assert read_observation("files-after.txt") == read_observation("files-before.txt")


def test_doctor_fixes_a_source_installation_unless_a_device_is_busy(tmp_path):
    setup = f"{sys.executable} -m app.doctor.linux.setup"
    guest.run(
        f"""{ADD_OTHER_CAMERA}
        cd /out
        save_cameras() {{ grep -H . /sys/class/video4linux/*/name >cameras-$1.txt; }}
        {setup} install 2>busy.txt 3</dev/video7
        save_cameras busy
        {setup} remove
        echo n | {sys.executable} -m app doctor --fix
        find /etc -name '*pdprior*' >declined.txt
        modprobe vivid num_inputs=1 node_types=1
        echo y | {sys.executable} -m app doctor --fix >fixed.txt || exit
        rmmod vivid v4l2loopback
        sh -c "$(sed -n 's/^ExecStart=//p' /etc/systemd/system/*.wants/pdprior-cam-device.service)"
        save_cameras restarted
        {sys.executable} -m app doctor --undo --yes
        save_cameras undone
        find /etc -name '*pdprior*' >undone.txt
        """,
        tmp_path,
    )
    assert "A program is using a virtual camera" in (tmp_path / "busy.txt").read_text()
    assert '"PDPrior Cam" is /dev/video50' in (tmp_path / "fixed.txt").read_text()
    assert read_cameras(tmp_path, "restarted") == APP_CAMERAS | OTHER_CAMERAS
    assert read_cameras(tmp_path, "busy") == read_cameras(tmp_path, "undone") == OTHER_CAMERAS
    assert (tmp_path / "declined.txt").read_text() == (tmp_path / "undone.txt").read_text() == ""


def test_source_install_entries_of_the_first_release_work_after_an_upgrade(
    release_checkout, tmp_path
):
    """The release writes the boot unit and the autostart entry, and the current code runs them."""
    (tmp_path / "enable_autostart.py").write_text(
        RELEASE_DISABLE_AUTOSTART.replace("False", "True")
    )
    guest.run(
        f"""set -ex
        cd /out
        export QT_QPA_PLATFORM=offscreen
        python={sys.executable}
        PYTHONPATH={release_checkout} $python -m app.doctor.linux.setup install
        PYTHONPATH={release_checkout} $python enable_autostart.py

        rmmod v4l2loopback
        sh -c "$(sed -n 's/^ExecStart=//p' /etc/systemd/system/*.wants/pdprior-cam-device.service)"
        grep -H . /sys/class/video4linux/*/name >cameras-restarted.txt
        sh -c "exec $(sed -n 's/^Exec=//p' ~/.config/autostart/pdprior-cam.desktop) --source demo" &
        until $python -m app status --json | tee status.json | grep '"device": "PDPrior Cam"'; do
          sleep 2
          jobs -r | grep .
        done
        $python -m app quit
        wait
        $python -m app doctor --undo --yes
        find /etc -name '*pdprior*' >undone.txt
        """,
        tmp_path,
    )
    assert read_cameras(tmp_path, "restarted") == APP_CAMERAS
    assert json.loads((tmp_path / "status.json").read_text())["device"] == "PDPrior Cam"
    assert (tmp_path / "undone.txt").read_text() == ""
