import json

import numpy as np
import pytest
import torch
from diffusers import UNet2DModel

from capture.frame import InputError
from pipeline.options import PaperOptions
from pipeline.pdprior.paper import network
from pipeline.pdprior.paper.separator import PaperSeparator

CPU = torch.device("cpu")


def create_tiny_unet(**changes):
    torch.manual_seed(0)
    return UNet2DModel(
        block_out_channels=(4, 4),
        down_block_types=("DownBlock2D",) * 2,
        up_block_types=("UpBlock2D",) * 2,
        layers_per_block=1,
        norm_num_groups=2,
        add_attention=False,
        **changes,
    )


def separate_layers(angles, **options):
    layers = PaperSeparator(PaperOptions(device="cpu", **options)).separate(angles)
    return np.array([layers.reflection, layers.transmission])


def test_skipping_untrained_unet_gives_identical_bytes(eye_angles):
    unet = network.create_untrained_network(CPU).unet
    forward_calls = []
    with unet.register_forward_hook(lambda *_: forward_calls.append(1)):
        skipped = separate_layers(eye_angles)
        assert not forward_calls
        assert separate_layers(eye_angles, run_unet=True).tobytes() == skipped.tobytes()
    assert len(forward_calls) == 12
    assert sum(p.numel() for p in unet.parameters()) == pytest.approx(8.2e6, rel=0.01)
    assert not any(p.requires_grad for p in unet.parameters())


@pytest.mark.parametrize(("out_channels", "subdirectory"), [(3, "."), (6, "unet")])
def test_custom_unet_is_run_and_cached(eye_angles, tmp_path, out_channels, subdirectory):
    create_tiny_unet(out_channels=out_channels).save_pretrained(tmp_path / subdirectory)
    first = separate_layers(eye_angles, unet=tmp_path)
    assert not np.array_equal(first, separate_layers(eye_angles))
    (tmp_path / subdirectory / "config.json").unlink()
    assert np.array_equal(first, separate_layers(eye_angles, unet=tmp_path))


def test_tiled_inference_preserves_pixel_positions():
    unet = create_tiny_unet()
    unet.register_forward_hook(lambda _, inputs, output: type(output)(inputs[0]))
    x = torch.rand(3, 21, 601)
    noise, position = network.Network(unet, CPU)(x, 5)
    torch.testing.assert_close(noise, x)
    assert not position.any()
    assert [tile.start for tile in network.split_into_tiles(602)] == [0, 128, 256, 346]


def test_nan_unet_output_raises_floating_point_error(eye_angles, tmp_path):
    unet = create_tiny_unet()
    torch.nn.init.constant_(unet.conv_out.bias, torch.nan)
    unet.save_pretrained(tmp_path)
    with pytest.raises(FloatingPointError):
        separate_layers(eye_angles, unet=tmp_path)


def update_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "corrupt_checkpoint",
    [
        lambda directory: (directory / "config.json").unlink(),
        lambda directory: (directory / "config.json").write_text("{"),
        lambda directory: next(directory.glob("*.safetensors")).unlink(),
        lambda directory: next(directory.glob("*.safetensors")).write_bytes(b"truncated"),
        lambda directory: update_config(directory, block_out_channels=[8, 8]),
        lambda directory: update_config(directory, add_attention=True, attention_head_dim=2),
        lambda directory: create_tiny_unet(in_channels=4, out_channels=4).save_pretrained(
            directory
        ),
        lambda directory: create_tiny_unet(num_class_embeds=2).save_pretrained(directory),
    ],
)
def test_invalid_unet_directory_raises_one_line_error_with_fix(tmp_path, corrupt_checkpoint):
    create_tiny_unet().save_pretrained(tmp_path)
    corrupt_checkpoint(tmp_path)
    with pytest.raises(InputError, match=r"\A.*Give .*\Z") as error:
        PaperSeparator(PaperOptions(unet=tmp_path))
    assert str(tmp_path) in str(error.value)
