from pathlib import Path

import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from click.testing import CliRunner

from pipeline.pdprior.learned_prior import WEIGHTS_PATH
from pipeline.pdprior.learned_prior_grid import PRIOR_SIZE_WH
from training import export
from training.litert_graph import convert_module
from training.network import (
    ARCHITECTURES,
    CUE_CHANNELS,
    PACKED_CHANNELS,
    PriorNetwork,
    create_initial_state,
    decode_radiance,
    encode_radiance,
    pack_blocks,
    unpack_blocks,
)


def create_random_network(name):
    """Initial heads are near zero, as are the biases and the position embedding: randomize them."""
    network = PriorNetwork(ARCHITECTURES[name]).requires_grad_(False)
    for parameter_name, parameter in network.named_parameters():
        if "head" in parameter_name or parameter_name.endswith(("bias", "position")):
            parameter.normal_(std=0.1)
    return network


def run_graph(interpreter, inputs):
    for details, tensor in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], tensor.permute(0, 2, 3, 1).contiguous().numpy())
    interpreter.invoke()
    return [
        torch.tensor(interpreter.get_tensor(details["index"])).permute(0, 3, 1, 2)
        for details in interpreter.get_output_details()
    ]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_graph_agrees_with_torch_network_over_recurrent_steps(name):
    network, (columns, rows) = create_random_network(name), PRIOR_SIZE_WH
    frames = 2 * torch.rand(3, 1, PACKED_CHANNELS, rows // 2, columns // 2)
    cues = torch.rand(1, CUE_CHANNELS, rows // 2, columns // 2)
    expected = actual = create_initial_state(frames[0])
    model = convert_module(network, [frames[0], cues, *expected])
    interpreter = Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()

    for radiance in frames:
        expected = network(radiance, cues, *expected[:3])
        actual = run_graph(interpreter, [radiance, cues, *actual[:3]])
        assert (expected[0] - create_initial_state(radiance).transmission).abs().mean() > 0.03
        torch.testing.assert_close(actual, list(expected), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_exported_file_agrees_with_the_checkpoints_averaged_network(name, tmp_path):
    network, checkpoint_path = create_random_network(name), tmp_path / "checkpoint.pt"
    torch.save({"step": 1, "networks": {name: {"average": network.state_dict()}}}, checkpoint_path)
    assert CliRunner().invoke(export.main, [str(checkpoint_path), str(tmp_path)]).exit_code == 0
    interpreter = Interpreter(str(tmp_path / f"{name}.tflite"), num_threads=1)
    interpreter.allocate_tensors()

    radiance, cues, previous, reflection, latent = inputs = export.create_example_inputs()
    state = encode_radiance(pack_blocks(previous)), pack_blocks(reflection), latent
    encoded, reflection, latent, *logits = network(pack_blocks(radiance), cues, *state)
    images = map(unpack_blocks, (decode_radiance(encoded), reflection))
    expected = [*images, latent, *map(torch.sigmoid, logits)]
    torch.testing.assert_close(run_graph(interpreter, inputs), expected, rtol=1e-3, atol=1e-3)


def test_unsupported_operation_is_named():
    class Exponential(torch.nn.Module):
        def forward(self, image):
            return torch.exp(image)

    with pytest.raises(NotImplementedError, match=r"exp.* has no LiteRT conversion"):
        convert_module(Exponential(), [torch.zeros(1, 1, 2, 2)])
    network = PriorNetwork(ARCHITECTURES["base"]).requires_grad_(False)
    network.load_state_dict(torch.load(Path(export.__file__).parent / "weights" / "base.pt"))
    interpreter = Interpreter(model_content=WEIGHTS_PATH.read_bytes(), num_threads=1)
    interpreter.allocate_tensors()
    inputs = export.create_example_inputs()
    expected = list(export.RuntimePrior(network)(*inputs))
    torch.testing.assert_close(run_graph(interpreter, inputs), expected, rtol=1e-3, atol=1e-3)
