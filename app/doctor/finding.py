"""The result type of a diagnostic check."""

from dataclasses import dataclass
from enum import StrEnum

REPAIR_COMMAND = "pdprior-cam doctor --fix"


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"  # video calls work, with reduced quality or performance
    FAULT = "fault"  # video calls do not work; `doctor` exits with status 1


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Verdict
    detail: str  # one sentence that describes the observed state
    fix: str = ""  # instructions, with each command in backticks; empty if `verdict` is OK

    @property
    def is_repairable(self) -> bool:
        """Whether the fix includes the Linux system setup that `REPAIR_COMMAND` applies."""
        return f"`{REPAIR_COMMAND}`" in self.fix
