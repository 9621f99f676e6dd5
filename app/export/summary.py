"""What a conversion found, and why its output may not be what the user expects."""

from collections.abc import Iterator

from app.export.processing import apply_default_size
from capture.files.clip import InputOverrides, format_count
from capture.frame import Encoding, Frame, Sensor
from pipeline.develop.framing import get_full_roi
from pipeline.options import Options, Prior, Region
from pipeline.result import Result

ASPECT_RATIO_TOLERANCE = 0.02  # a larger relative change from input to output counts as a crop
MAX_12_BIT_LEVEL = 4095


class ConversionSummary:
    """Collects, over all frames, the reasons why the output may not be what the user expects."""

    def __init__(self, options: Options, overrides: InputOverrides, noun: str = "frame") -> None:
        self.frame_count = 0
        self.glare_frame_count = 0
        self._options, self._overrides, self._noun = options, overrides, noun
        self._no_face_count = 0
        self._untreated_face_count = 0  # frames with a face in which no glare was found
        self._can_use_frame_region = False  # a frame without a face had polarization data
        self._is_passthrough = False
        self._has_linear_ordinary_frame = False
        self._has_dark_16_bit_frame = False
        self._uncropped_size_wh: tuple[int, int] | None = None

    def record_frame(self, frame: Frame, result: Result) -> None:
        self.frame_count += 1
        self.glare_frame_count += bool(result.glare_face_count)
        is_ordinary = frame.sensor is Sensor.ORDINARY
        if is_ordinary and self._options.prior is Prior.UNTRAINED:
            self._is_passthrough = True
        elif not result.faces:
            self._no_face_count += 1
            self._can_use_frame_region |= not is_ordinary
        elif self._options.region is Region.LENSES:
            self._untreated_face_count += len(result.faces) > result.glare_face_count
        if is_ordinary and frame.encoding is Encoding.LINEAR:
            self._has_linear_ordinary_frame = True
        elif is_ordinary and frame.pixels.itemsize == 2:
            self._has_dark_16_bit_frame |= bool(0 < frame.pixels.max() <= MAX_12_BIT_LEVEL)
        width, height = get_full_roi(frame).size_wh
        columns, rows = apply_default_size(self._options, frame).size_wh or (width, height)
        if abs(width * rows / (height * columns) - 1) > ASPECT_RATIO_TOLERANCE:
            self._uncropped_size_wh = width // 2 * 2, height // 2 * 2

    def format_messages(self) -> Iterator[str]:
        options = self._options
        if options.strength and not self._is_passthrough:
            yield f"Found glare in {self.glare_frame_count} of {self._format_total()}."
        if options.strength and self._untreated_face_count:
            scope = self._format_scope(self._untreated_face_count)
            yield f"A face was left untreated{scope}, because no glare was found on it."
        if self._uncropped_size_wh and not options.size_wh:
            width, height = self._uncropped_size_wh
            yield f"The output is cropped to 16:9. --size {width}x{height} keeps all of the input."
        if self._has_linear_ordinary_frame and not self._overrides.encoding:
            yield "16-bit input is read as linear. If the result is pale, give --encoding srgb."
        if self._has_dark_16_bit_frame and not self._overrides.encoding:
            yield "16-bit input is nearly black. If it is sensor data, give --encoding linear."
        if self._is_passthrough:
            yield (
                "--prior untrained has nothing to measure in an ordinary image, so the image is "
                "passed through. Use --prior learned."
            )
        if self._no_face_count and options.region is Region.LENSES and options.strength:
            scope = self._format_scope(self._no_face_count)
            fix = " --region frame processes the whole image." if self._can_use_frame_region else ""
            yield f"No face was found{scope}, so no glare was taken off there.{fix}"

    def _format_total(self) -> str:
        return format_count(self.frame_count, self._noun)

    def _format_scope(self, count: int) -> str:
        return f" in {count} of {self._format_total()}" if self.frame_count > 1 else ""
