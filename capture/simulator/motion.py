"""Head and eye animation: sway, rotation, blinks, winks and glances."""

import math
from dataclasses import dataclass

CYCLE_S = 4.0  # the period of blinks, winks and glances
BLINK_S, WINK_S, GLANCE_S = 0.3, 0.6, 1.0


@dataclass(frozen=True)
class Pose:
    yaw_deg: float = 0.0  # positive towards the image's right
    pitch_deg: float = 0.0  # positive upwards
    roll_deg: float = 0.0  # anticlockwise
    closed: tuple[float, float] = (0.0, 0.0)  # 0 to 1, the eye on the image's left first
    gaze: float = 0.0  # -1 (the image's left) to 1


@dataclass(frozen=True)
class Motion:
    yaw_deg: float = 0.0  # at rest
    pitch_deg: float = 0.0
    sway: float = 1.0  # amplitude factor; 0 holds the head still
    phase_s: float = 0.0
    blinks_s: tuple[float, ...] = (1.2,)  # the midpoint of each blink, within `CYCLE_S`
    winks_s: tuple[float, ...] = ()
    glances_s: tuple[float, ...] = (2.4,)

    def get_pose(self, time_s: float) -> Pose:
        time_s += self.phase_s

        def compute_sway(period_s: float, phase: float) -> float:
            return self.sway * math.sin(2 * math.pi * time_s / period_s + phase)

        def compute_pulse(midpoints_s: tuple[float, ...], duration_s: float) -> float:
            gap_s = min(
                (abs(time_s % CYCLE_S - midpoint_s) for midpoint_s in midpoints_s), default=math.inf
            )
            return min(max(1.5 - 3 * gap_s / duration_s, 0), 1)

        blink = compute_pulse(self.blinks_s, BLINK_S)
        return Pose(
            yaw_deg=self.yaw_deg + 5 * compute_sway(4, 0) + compute_sway(1.5, 1),
            pitch_deg=self.pitch_deg + 2.5 * compute_sway(3, 0.5),
            roll_deg=2 * compute_sway(6, -0.6),
            closed=(blink, max(blink, compute_pulse(self.winks_s, WINK_S))),
            gaze=compute_pulse(self.glances_s, GLANCE_S) * (-1) ** int(time_s / CYCLE_S),
        )
