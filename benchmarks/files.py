"""`python -m benchmarks.files [CASE]...`: the CPU time and memory of `process` on files.

Each case is compared with a plain decode and encode by the same libraries with the same settings.
Each run has its own process, and a small conversion before it excludes the start-up. Unix only.
"""

import itertools
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import click
import cv2
import PIL.Image

from app.export.conversion import convert_file
from app.export.video_encoder import H264
from capture.frame import FPS, Image, Sensor
from capture.simulator.camera import Camera
from capture.simulator.film import film
from capture.simulator.scenes import SCENES
from pipeline.options import Options

# Name: the suffix, the size, and the number of photos or frames.
CASES = {
    "12mp": (".jpg", (4000, 3000), 1),
    "48mp": (".jpg", (8000, 6000), 1),
    "directory": (".jpg", (4000, 3000), 200),
    "1080p": (".mp4", (1920, 1080), 150),
    "4k": (".mp4", (3840, 2160), 30),
}
RENDERED_FRAME_COUNT = 6  # played forwards and backwards
NOISE_LEVELS = 3  # the standard deviation of the grain, without which a codec has too little work


def create_input(directory: Path, case: str) -> Path:
    """Write the simulator's webcam view of a face with glare, enlarged to the case's size."""
    suffix, size_wh, count = CASES[case]
    camera = Camera(sensor=Sensor.ORDINARY, size_wh=(size_wh[0] * 720 // size_wh[1], 720))
    shots = film(SCENES["screen"], min(count, RENDERED_FRAME_COUNT), camera)
    rendered = [shot.frame.pixels for shot in shots]
    images = (
        enlarge_image(pixels, size_wh) for pixels in itertools.cycle(rendered + rendered[::-1])
    )
    if suffix == ".mp4":
        frames = (av.VideoFrame.from_ndarray(image, "rgb24") for image in images)
        encode_video(itertools.islice(frames, count), directory / "input.mp4", size_wh)
        return directory / "input.mp4"
    (directory / "input").mkdir()
    paths = [directory / "input" / f"IMG_{index:04d}.jpg" for index in range(1, count + 1)]
    for index, path in enumerate(paths):
        if index < len(rendered):
            PIL.Image.fromarray(next(images)).save(path, quality=92)
        else:
            path.hardlink_to(paths[index % len(rendered)])
    return paths[0] if count == 1 else directory / "input"


def enlarge_image(pixels: Image, size_wh: tuple[int, int]) -> Image:
    image = cv2.resize(pixels, size_wh, interpolation=cv2.INTER_CUBIC)
    noise = cv2.randn(image[..., 0].astype("int16"), 0, NOISE_LEVELS)
    return cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def encode_video(frames: Iterable[av.VideoFrame], path: Path, size_wh: tuple[int, int]) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream(H264[0], FPS, H264[1], width=size_wh[0], height=size_wh[1])
        stream.codec_context.thread_type = "FRAME"
        for frame in frames:
            frame.pict_type = 0  # otherwise the encoder repeats the input's frame types
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def copy_plainly(input_path: Path, output_path: Path) -> None:
    if input_path.suffix == ".mp4":
        with av.open(str(input_path)) as container:
            context = container.streams.video[0].codec_context
            encode_video(container.decode(video=0), output_path, (context.width, context.height))
        return
    for path in sorted(input_path.iterdir()) if input_path.is_dir() else [input_path]:
        pixels = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        PIL.Image.fromarray(pixels).save(output_path.with_suffix(".jpg"), quality=92)


def remove_glare(input_path: Path, output_path: Path) -> None:
    summary = convert_file(input_path, output_path, Options(size_wh=None))
    assert summary.glare_frame_count == summary.frame_count


def measure_run(run: Callable[[Path, Path], None], input_path: Path) -> tuple[float, float]:
    """Return the CPU time of all threads in s, and the peak resident memory in MB."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (shot,) = film(SCENES["screen"], 1, Camera(sensor=Sensor.ORDINARY, size_wh=(640, 360)))
        PIL.Image.fromarray(shot.frame.pixels).save(directory / "small.jpg")
        run(directory / "small.jpg", directory / "warm-up.jpg")
        start_s = time.process_time()
        run(input_path, directory / f"output{input_path.suffix}")
        time_s = time.process_time() - start_s
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
def main(cases: tuple[str, ...]) -> None:
    print("| Case | Plain, s | `process`, s | Ratio | Peak memory, MB |\n|---|---|---|---|---|")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as executor:
        for case in cases or CASES:
            with tempfile.TemporaryDirectory() as directory:
                path = executor.submit(create_input, Path(directory), case).result()
                plain_s, _ = executor.submit(measure_run, copy_plainly, path).result()
                time_s, peak_mb = executor.submit(measure_run, remove_glare, path).result()
            ratio = time_s / plain_s
            print(f"| {case} | {plain_s:.2f} | {time_s:.2f} | {ratio:.2f} | {peak_mb:.0f} |")


if __name__ == "__main__":
    main()
