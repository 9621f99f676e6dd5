"""Assembles "PDPrior Cam.app" and writes it to a disk image. Signing requires a macOS host."""

import platform
import plistlib
import shutil
from pathlib import Path

from app.doctor import macos
from installers import conda
from installers.bundle import assemble_bundle
from installers.icon import write_icon
from installers.macos import udif
from installers.project import (
    APP_NAME,
    INSTALLERS_DIRECTORY,
    MACOS,
    MIN_MACOS_VERSION,
    VERSION,
    BuildError,
    BuildOptions,
    run_tool,
)

INFO_PLIST = {
    "CFBundleExecutable": "pdprior-cam",
    "CFBundleIconFile": "app.icns",
    "CFBundleIdentifier": "org.pdprior.cam",
    "CFBundleName": APP_NAME,
    "CFBundlePackageType": "APPL",
    "CFBundleShortVersionString": VERSION,
    "CFBundleVersion": VERSION,
    "LSApplicationCategoryType": "public.app-category.video",
    "LSMinimumSystemVersion": MIN_MACOS_VERSION,
    "LSUIElement": True,  # a menu bar app, with no Dock icon
    "NSCameraUsageDescription": f"{APP_NAME} reads your camera to take the glare off your glasses. "
    "The video goes only to the meeting app that you choose.",
    "NSHighResolutionCapable": True,
    "NSLocalNetworkUsageDescription": f"{APP_NAME} looks for GigE cameras on your network.",
}
ENTITLEMENTS = {
    "com.apple.security.device.camera": True,
    "com.apple.security.cs.disable-library-validation": True,  # vendors' camera drivers
    "com.apple.security.cs.allow-unsigned-executable-memory": True,  # ctypes
}
README_TEXT = f"""Drag {APP_NAME} onto Applications and open it. It then sits in the menu bar.

If macOS refuses to open it: System Settings > Privacy & Security > Open Anyway.

{macos.OBS_EXPLANATION} Set that up once:

{macos.OBS_STEPS}
"""
MACH_O_MAGICS = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # 64-bit and universal binaries


def build_dmg(options: BuildOptions) -> Path:
    is_macos_host = platform.system() == "Darwin"
    if options.signer and not is_macos_host:
        raise BuildError("Only macOS can sign the app. Build there, or leave out --sign.")
    volume, dmg = (
        options.staging_directory / "volume",
        options.output_directory / f"PDPriorCam-{VERSION}-arm64.dmg",
    )
    app = volume / f"{APP_NAME}.app"
    assemble_app(app / "Contents", options.staging_directory)
    (volume / "Applications").symlink_to("/Applications")
    (volume / "Read me.txt").write_text(README_TEXT)
    if is_macos_host:
        sign_app(app, options)
        source = ("-volname", APP_NAME, "-srcfolder", volume, "-fs", "HFS+")
        run_tool(
            "hdiutil",
            "create",
            "-ov",
            *source,
            "-format",
            "UDZO" if options.fast_compression else "ULMO",
            dmg,
        )
        if options.signer:
            notarize_dmg(dmg, options.signer)
    else:
        image = options.staging_directory / "volume.iso"
        rock_ridge = (
            "-R",
            "-D",
            "-l",
            "-uid",
            "0",
            "-gid",
            "0",
        )  # preserve symlinks, modes and depth
        run_tool("xorrisofs", "-quiet", *rock_ridge, "-no-pad", "-V", APP_NAME, "-o", image, volume)
        udif.compress_image(image, dmg, level=1 if options.fast_compression else 9)
    return dmg


def assemble_app(contents: Path, staging_directory: Path) -> None:
    resources, executable_directory = contents / "Resources", contents / "MacOS"
    assemble_bundle(MACOS, resources / "python", resources / "licences", staging_directory)
    write_icon(resources / "app.icns")
    (contents / "Info.plist").write_bytes(plistlib.dumps(INFO_PLIST))

    # macOS grants camera access to an executable, not a script. This launcher runs
    # "pdprior-cam-script" from its own directory.
    menuinst = conda.extract_packages(MACOS, "launcher", staging_directory / "packages")["menuinst"]
    shutil.copytree(menuinst / "info/licenses", resources / "licences/menuinst")
    executable_directory.mkdir()
    shutil.copy(next(menuinst.rglob("osx_launcher_arm64")), executable_directory / "pdprior-cam")
    (executable_directory / "pdprior-cam").chmod(0o755)
    shutil.copy(INSTALLERS_DIRECTORY / "macos/launch", resources)
    (executable_directory / "pdprior-cam-script").symlink_to("../Resources/launch")
    (executable_directory / "python").symlink_to(f"../Resources/python/{MACOS.python_path}")


def is_mach_o(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in MACH_O_MAGICS


def sign_app(app: Path, options: BuildOptions) -> None:
    """Without `options.signer`, sign only the bundle, ad hoc; libraries keep their signatures."""
    if options.signer is None:
        run_tool("codesign", "--force", "--sign", "-", app)
        return
    entitlements = options.staging_directory / "entitlements.plist"
    entitlements.write_bytes(plistlib.dumps(ENTITLEMENTS))
    hardened_runtime = ("--timestamp", "--options=runtime", f"--entitlements={entitlements}")
    binaries = filter(is_mach_o, (app / "Contents/Resources").rglob("*"))
    run_tool("codesign", "--force", "--sign", options.signer, *hardened_runtime, *binaries, app)


def notarize_dmg(dmg: Path, identity: str) -> None:
    """Use the credentials that `notarytool store-credentials pdprior-cam` saved."""
    run_tool("codesign", "--timestamp", "--sign", identity, dmg)
    run_tool("xcrun", "notarytool", "submit", dmg, "--keychain-profile", "pdprior-cam", "--wait")
    run_tool("xcrun", "stapler", "staple", dmg)
