"""A fake GigE Vision polarization camera that implements the real protocol on loopback.

It plays the simulator's frames, responds to exposure and gain, and powers on with settings that the
app must override. Linux only. It needs root, `ip`, libaravis-dev, pkg-config and gcc.

    with isolate_network(), use_driver("gentl"), FakeCamera() as camera:  # or "aravis"
        source = open_source(SourceSpec("auto"))  # or SourceSpec(camera.id)
        camera.set_conditions(failure="unplugged")  # None restores it
        camera.set_conditions(brightness=0.25)  # `Conditions` lists the other fields
        print(camera.get_state().settings["ExposureTime"], camera.get_state().frames_sent)

Processes started inside the `with` inherit its namespace and driver. `drop_privileges()`
temporarily gives up root, which changes how libaravis receives packets. `isolate_with_driver`
combines all three context managers.
"""

from tests.support.fake_camera.camera import FakeCamera, render_mosaics, render_small_mosaics
from tests.support.fake_camera.drivers import isolate_with_driver, use_driver
from tests.support.fake_camera.isolation import drop_privileges, isolate_network

__all__ = [
    "FakeCamera",
    "drop_privileges",
    "isolate_network",
    "isolate_with_driver",
    "render_mosaics",
    "render_small_mosaics",
    "use_driver",
]
