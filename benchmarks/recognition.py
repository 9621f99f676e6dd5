"""Face quality and identity distance, by two open models that only this benchmark uses.

Both get the true eye positions, so the scores do not depend on a face detector. Only the weights
are read from their packages, whose modules need pkg_resources and a matching torchvision.
"""

from collections.abc import Sequence
from importlib.metadata import distribution

import cv2
import dlib
import numpy as np
import torch
from torch.nn import functional

from benchmarks.scoring import WARM_UP_FRAMES, align_by_eyes
from capture.frame import Image
from capture.simulator.film import SimulatedFrame

SAMPLE_INTERVAL_FRAMES = 15
CHIP_PX = 150
CHIP_EYES_XY = np.array([[47.0, 46.0], [100.0, 46.0]])  # approximately as in dlib's face chips
QUALITY_PX = 128


def locate_package_file(package: str, path: str) -> str:
    return str(distribution(package).locate_file(f"{package}/{path}"))


RECOGNISER = dlib.face_recognition_model_v1(
    locate_package_file(
        "face_recognition_models", "models/dlib_face_recognition_resnet_model_v1.dat"
    )
)
QUALITY_WEIGHTS = torch.load(
    locate_package_file("qualityface", "checkpoints/last.pth"), "cpu", weights_only=True
)


def score_recognition(
    images: Sequence[Image], sequence: Sequence[SimulatedFrame]
) -> tuple[float, float]:
    """Return the nearest wearer's mean face quality, and mean embedding distance from the truth.

    dlib treats two faces at a distance under 0.6 as the same person.
    """
    scores = []
    for index in range(WARM_UP_FRAMES, len(sequence), SAMPLE_INTERVAL_FRAMES):
        output_chip, truth_chip = (
            extract_face_chip(image, sequence[index])
            for image in (images[index], sequence[index].truth)
        )
        scores.append(
            (
                predict_face_quality(output_chip),
                np.linalg.norm(compute_embedding(output_chip) - compute_embedding(truth_chip)),
            )
        )
    mean_quality, mean_distance = np.mean(scores, axis=0)
    return float(mean_quality), float(mean_distance)


def extract_face_chip(image: Image, simulated: SimulatedFrame) -> Image:
    return align_by_eyes(image, simulated.eyes_xy[-1], CHIP_EYES_XY, (CHIP_PX, CHIP_PX))


def compute_embedding(face: Image) -> Image:
    return np.array(RECOGNISER.compute_face_descriptor(face))


def predict_face_quality(face: Image) -> float:
    """Return QualityFace's score, from about 0 (worst) to 1: a MobileNetV2 and a linear layer."""

    def apply_conv_norm(
        x: torch.Tensor, convolution: str, norm: str, stride: int = 1
    ) -> torch.Tensor:
        kernel = QUALITY_WEIGHTS[f"module.backbone.net.features.{convolution}.weight"]
        groups = x.shape[1] // kernel.shape[1]
        x = functional.conv2d(x, kernel, None, stride, kernel.shape[2] // 2, groups=groups)
        names = ("running_mean", "running_var", "weight", "bias")
        statistics = (
            QUALITY_WEIGHTS[f"module.backbone.net.features.{norm}.{name}"] for name in names
        )
        return functional.batch_norm(x, *statistics)

    def apply_conv_norm_relu(x: torch.Tensor, name: str, stride: int = 1) -> torch.Tensor:
        return functional.relu6(apply_conv_norm(x, f"{name}.0", f"{name}.1", stride))

    blob = cv2.dnn.blobFromImage(face, 1 / 127.5, (QUALITY_PX,) * 2, (127.5,) * 3)
    x = apply_conv_norm_relu(apply_conv_norm_relu(torch.from_numpy(blob), "0", 2), "1.conv.0")
    x = apply_conv_norm(x, "1.conv.1", "1.conv.2")
    for block in range(2, 18):
        stride = 2 if block in (2, 4, 7, 14) else 1
        y = apply_conv_norm_relu(
            apply_conv_norm_relu(x, f"{block}.conv.0"), f"{block}.conv.1", stride
        )
        y = apply_conv_norm(y, f"{block}.conv.2", f"{block}.conv.3")
        x = x + y if x.shape == y.shape else y
    features = apply_conv_norm_relu(x, "18").mean((0, 2, 3))
    return float(
        QUALITY_WEIGHTS["module.classify.weight"] @ features
        + QUALITY_WEIGHTS["module.classify.bias"]
    )
