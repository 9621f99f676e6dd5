"""Scene definitions: the wearers, their lenses and the lights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from capture.simulator.lights import Light, draw_desktop, draw_lamp, draw_ring_light, draw_window
from capture.simulator.motion import Motion
from capture.simulator.optics import ANTI_REFLECTION, Lens
from capture.simulator.portrait import Portrait, load_grace_hopper


@dataclass(frozen=True)
class Wearer:
    portrait: Callable[[], Portrait] = load_grace_hopper
    position: tuple[float, float] = (0.5, 0.45)  # of the eyes' midpoint, in image fractions
    size: float = 0.2  # the eye distance, as a fraction of the image height
    roll_deg: float = 0.0
    skin_tone: float = 0.0  # 0 is as photographed, 1 is very dark
    motion: Motion = field(default_factory=Motion)


@dataclass(frozen=True)
class Scene:
    lights: tuple[Light, ...] = ()
    lens: Lens = field(default_factory=Lens)
    wearers: tuple[Wearer, ...] = (Wearer(),)  # back to front
    light_level: float = 1.0  # below 1: a dimmer room, and therefore a noisier image
    skin_dolp: float = 0.07  # typical of a face under room light
    screen_lit_dolp: float = 0.0  # the DoLP that a fully polarized light adds to `skin_dolp`

    def worn(self, **changes: Any) -> Scene:
        """Return a copy of the scene with `changes` applied to every `Wearer`."""
        return replace(self, wearers=tuple(replace(wearer, **changes) for wearer in self.wearers))


SCREEN = Light(draw_desktop, 12, 0, 2, (48, 28), linear=0.99, angle_deg=80, page_s=1.7)
SIDE_SCREEN = Light(draw_desktop, 10, 16, -2, (36, 24), linear=0.99, angle_deg=170, page_s=2.3)
WINDOW = Light(draw_window, 14, 44, 4, (44, 38))
LAMP = Light(draw_lamp, 24, -28, 24, (26, 26))
RING_LIGHT = Light(draw_ring_light, 16, 0, 3, (24, 24))

TWO_SURFACES = Lens(back_radius_mm=65)
FACING_WINDOW = Wearer(motion=Motion(yaw_deg=18))
FACING_LAMP = Wearer(motion=Motion(yaw_deg=-12, pitch_deg=10))
THREE_PEOPLE = (
    Wearer(position=(0.18, 0.5), size=0.125, skin_tone=0.5, motion=Motion(phase_s=1.3)),
    Wearer(position=(0.82, 0.5), size=0.125, skin_tone=1.0, motion=Motion(phase_s=2.9)),
    Wearer(position=(0.5, 0.48), size=0.14),
)

SCENES = {
    "screen": Scene((SCREEN,)),
    "crossed-screens": Scene((replace(SCREEN, azimuth_deg=-10), SIDE_SCREEN)),
    "window": Scene((WINDOW,), wearers=(FACING_WINDOW,)),
    "lamp": Scene((LAMP,), wearers=(FACING_LAMP,)),
    "screen-and-window": Scene((SCREEN, WINDOW), wearers=(Wearer(motion=Motion(yaw_deg=10)),)),
    "ring-light": Scene((RING_LIGHT,)),
    "dim-room": Scene((replace(SCREEN, radiance=16, angle_deg=45),), light_level=0.08),
    "blown-out": Scene((replace(SCREEN, radiance=50, angle_deg=65),)),
    "coated": Scene(
        (replace(SCREEN, radiance=40),), replace(TWO_SURFACES, coating=ANTI_REFLECTION)
    ),
    "back-surface": Scene((replace(SCREEN, radiance=9),), TWO_SURFACES),
    "polycarbonate": Scene(
        (replace(SCREEN, radiance=8),), replace(TWO_SURFACES, index=1.59, retardance_nm=600)
    ),
    "circular-screen": Scene((replace(SCREEN, linear=0.1, circular=0.99),)),
    "screen-lit-skin": Scene((SCREEN,), light_level=0.3, screen_lit_dolp=0.2),
    "dark-skin": Scene((SCREEN,), wearers=(Wearer(skin_tone=1.0),)),
    "wink": Scene((SCREEN,), wearers=(Wearer(motion=Motion(blinks_s=(), winks_s=(1.2,))),)),
    "rolled": Scene((SCREEN,), wearers=(Wearer(roll_deg=20, position=(0.4, 0.48)),)),
    "three-people": Scene((SCREEN,), wearers=THREE_PEOPLE),
    "no-glare": Scene(),
}
