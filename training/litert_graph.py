"""Converts a traced torch module to a LiteRT flatbuffer. It covers the prior's operations only.

Every torch tensor is (batch, channel, row, column); its LiteRT counterpart is channels-last.
"""

import operator
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import Tensor, fx, nn
from torch.fx.passes.shape_prop import ShapeProp
from torch.nn import functional

from training import network

CHANNELS_LAST = [0, 2, 3, 1]
SCHEMA_VERSION = 3
UNARY_OPERATORS = {
    functional.relu: "RELU",
    torch.sigmoid: "LOGISTIC",
    torch.tanh: "TANH",
    torch.sqrt: "SQRT",
    torch.square: "SQUARE",
}
BINARY_OPERATORS = {operator.add: "Add", operator.sub: "Sub", operator.mul: "Mul"}


def convert_module(module: nn.Module, inputs: Sequence[Tensor]) -> bytes:
    """Return `module` as a .tflite file, for inputs with the shapes of `inputs`."""
    tracer = fx.Tracer(autowrap_functions=(network.pack_blocks, network.unpack_blocks))
    traced = fx.GraphModule(module, tracer.trace(module))
    ShapeProp(traced).propagate(*inputs)
    builder = GraphBuilder(traced)
    for node in traced.graph.nodes:
        builder.add_node(node)
    return builder.serialize_model()


def get_shape(node: fx.Node) -> list[int]:
    return [node.meta["tensor_meta"].shape[axis] for axis in CHANNELS_LAST]


class GraphBuilder:
    def __init__(self, traced: fx.GraphModule) -> None:
        self._traced = traced
        self._graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self._buffers = [schema.BufferT()]  # index 0 means that a tensor has no data
        self._operator_names: list[str] = []
        self._indices: dict[fx.Node, int] = {}

    def add_node(self, node: fx.Node) -> None:
        if node.op == "placeholder":
            self._indices[node] = self._add_tensor(get_shape(node))
            self._graph.inputs.append(self._indices[node])
        elif node.op == "output":
            self._graph.outputs = [self._indices[result] for result in node.all_input_nodes]
        elif node.op == "get_attr":
            self._indices[node] = self._add_weights(
                operator.attrgetter(str(node.target))(self._traced)
            )
        elif node.op == "call_module":
            self._add_convolution(node, self._traced.get_submodule(str(node.target)))
        elif node.target == "float":
            self._indices[node] = self._indices[node.all_input_nodes[0]]
        else:
            self._add_function(node, *node.args)

    def serialize_model(self) -> bytes:
        codes = [getattr(schema.BuiltinOperator, name) for name in self._operator_names]
        model = schema.ModelT(
            version=SCHEMA_VERSION,
            operatorCodes=[
                schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in codes
            ],
            subgraphs=[self._graph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _add_function(self, node: fx.Node, first: Any, second: Any = None) -> None:
        function: Any = node.target
        if function in UNARY_OPERATORS:
            self._add_operator(node, UNARY_OPERATORS[function], [first])
        elif function in BINARY_OPERATORS:
            name = BINARY_OPERATORS[function]
            if isinstance(second, float):
                second = np.array([second], np.float32)
            self._add_operator(node, name.upper(), [first, second], name)
        elif function is torch.cat:
            axis = CHANNELS_LAST.index(second)
            self._add_operator(node, "CONCATENATION", first, "Concatenation", axis=axis)
        elif function in (torch.flip, torch.mean):
            axes = np.array([CHANNELS_LAST.index(axis) for axis in second], np.int32)
            if function is torch.flip:
                self._add_operator(node, "REVERSE_V2", [first, axes])
            else:
                self._add_operator(node, "MEAN", [first, axes], "Reducer", keepDims=True)
        elif function is operator.getitem:  # [..., start:stop] or [:, start:stop]
            start = np.zeros(4, np.int32)
            start[2 if second[0] is Ellipsis else 3] = second[1].start or 0
            self._add_operator(node, "SLICE", [first, start, np.array(get_shape(node), np.int32)])
        elif function is network.pack_blocks:
            self._add_operator(node, "SPACE_TO_DEPTH", [first], "SpaceToDepth", blockSize=2)
        elif function is network.unpack_blocks:
            self._add_operator(node, "DEPTH_TO_SPACE", [first], "DepthToSpace", blockSize=2)
        else:
            raise NotImplementedError(f"{node.name}: {function} has no LiteRT conversion")

    def _add_convolution(self, node: fx.Node, layer: nn.Module) -> None:
        assert isinstance(layer, nn.Conv2d) and layer.bias is not None
        (source,), stride = node.all_input_nodes, layer.stride[0]
        source_index, padding = self._indices[source], schema.Padding.SAME
        if stride > 1:  # LiteRT would pad only the far sides, where torch pads all
            margins = np.array([[0, 0], *[layer.padding] * 2, [0, 0]], np.int32)
            self._add_operator(node, "PAD", [source, margins])
            source_index, padding = self._indices[node], schema.Padding.VALID
            self._graph.tensors[source_index].shape = (get_shape(source) + margins.sum(1)).tolist()
        inputs = [source_index, self._add_weights(layer.weight), layer.bias.detach().numpy()]
        self._add_operator(
            node, "CONV_2D", inputs, "Conv2D", padding=padding, strideW=stride, strideH=stride
        )

    def _add_operator(
        self, node: fx.Node, name: str, inputs: list[Any], options_name: str = "", **options: int
    ) -> None:
        """Each of `inputs` is a node, a constant array or a tensor index."""
        if name not in self._operator_names:
            self._operator_names.append(name)
        self._indices[node] = self._add_tensor(get_shape(node))
        added = schema.OperatorT(
            opcodeIndex=self._operator_names.index(name),
            inputs=[self._resolve_input(value) for value in inputs],
            outputs=[self._indices[node]],
        )
        if options_name:
            added.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options_name}Options")
            added.builtinOptions = getattr(schema, f"{options_name}OptionsT")(**options)
        self._graph.operators.append(added)

    def _resolve_input(self, value: Any) -> int:
        if isinstance(value, np.ndarray):
            return self._add_constant(value)
        return self._indices[value] if isinstance(value, fx.Node) else int(value)

    def _add_weights(self, weights: Tensor) -> int:
        return self._add_constant(weights.detach().permute(CHANNELS_LAST).numpy())

    def _add_constant(self, array: np.ndarray) -> int:
        self._buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        return self._add_tensor(array.shape, array.dtype.name.upper(), len(self._buffers) - 1)

    def _add_tensor(self, shape: Sequence[int], type_name: str = "FLOAT32", buffer: int = 0) -> int:
        tensor_type = getattr(schema.TensorType, type_name)
        self._graph.tensors.append(schema.TensorT(list(shape), tensor_type, buffer))
        return len(self._graph.tensors) - 1
