"""macOS checks: OBS's camera extension and the camera permission."""

import importlib
import subprocess
from collections.abc import Iterator

from app.doctor.finding import Finding, Verdict

EXTENSION_ID = "com.obsproject.obs-studio.mac-camera-extension"
OBS_EXPLANATION = (
    'Meeting apps call it "OBS Virtual Camera": macOS takes virtual cameras only as extensions '
    "signed through Apple, so PDPrior Cam sends through OBS's."
)
APPROVE_EXTENSION_FIX = (
    "In System Settings > General > Login Items & Extensions > Camera Extensions, allow OBS."
)
OBS_STEPS = (
    "1. Install OBS Studio 30 or later from obsproject.com.\n"
    '2. Open it and click "Start Virtual Camera".\n'
    f"3. {APPROVE_EXTENSION_FIX}\n"
    "4. Quit OBS. It need not run again."
)
DENIED_STATUSES = (1, 2)  # AVAuthorizationStatusRestricted and AVAuthorizationStatusDenied


def check_virtual_camera(device_name: str) -> Iterator[Finding]:
    listing = subprocess.run(["systemextensionsctl", "list"], capture_output=True, text=True)
    yield check_extension_state(listing.stdout)


def check_extension_state(listing: str) -> Finding:
    """Evaluate the output of `systemextensionsctl list`, which also lists replaced versions."""
    subject = "Virtual camera"
    states = " ".join(line for line in listing.splitlines() if EXTENSION_ID in line)
    if "[activated enabled]" in states:
        return Finding(subject, Verdict.OK, OBS_EXPLANATION)
    if "[activated " in states:
        return Finding(
            subject,
            Verdict.FAULT,
            "OBS's camera extension is not turned on.",
            APPROVE_EXTENSION_FIX,
        )
    detail = f"OBS's camera extension is not installed. {OBS_EXPLANATION}"
    return Finding(subject, Verdict.FAULT, detail, OBS_STEPS)


def check_environment() -> Iterator[Finding]:
    avfoundation = importlib.import_module("AVFoundation")
    media_type = avfoundation.AVMediaTypeVideo
    if avfoundation.AVCaptureDevice.authorizationStatusForMediaType_(media_type) in DENIED_STATUSES:
        yield Finding(
            "Permissions",
            Verdict.WARNING,
            "macOS denies this program access to cameras.",
            "In System Settings > Privacy & Security > Camera, turn on PDPrior Cam "
            "(or your terminal, if you start it there).",
        )
    else:
        yield Finding("Permissions", Verdict.OK, "Camera access has not been denied.")
