"""ONNX Runtime's `OrtValue` and `IOBinding`, as wrappers of NumPy arrays."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon._errors import Status, error
from tenon._values import NUMPY_TYPES, PLAIN, TENSOR, dtype_of, type_name


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise ValueError(f"Tenon has memory on the cpu, and none on {device_type}")


def _numpy_type(element_type: DTypeLike | int) -> np.dtype[Any]:
    return NUMPY_TYPES[element_type] if isinstance(element_type, int) else np.dtype(element_type)


def _array_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> NDArray[Any]:
    numpy_type = _numpy_type(element_type)
    n_bytes = math.prod(shape) * numpy_type.itemsize
    if dtype_of(np.empty(0, numpy_type)) not in PLAIN:
        raise ValueError(f"a tensor of {numpy_type} cannot be bound by its address")
    if not address and n_bytes:
        raise ValueError(f"a tensor of {n_bytes} bytes has no address")
    memory = (ctypes.c_char * n_bytes).from_address(address)
    return np.ndarray(shape, numpy_type, memoryview(memory))


class OrtValue:
    """An input or an output. Make one with `ortvalue_from_numpy`."""

    def __init__(self, content: Any) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        """Share the array, unless it has gaps."""
        _require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, _numpy_type(element_type)), device_type)

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list)

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._content, np.ndarray):
            raise TypeError(f"the value is a {type(self._content).__name__}, and no tensor")
        return self._content

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        self.numpy()[...] = np.asarray(data).astype(self.numpy().dtype, casting="equiv", copy=False)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return dtype_of(self.numpy())

    def data_type(self) -> str:
        return type_name((TENSOR, self.element_type(), None, None, None))


class IOBinding:
    """The inputs and outputs for `InferenceSession.run_with_iobinding`. One thread at a time."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, NDArray[Any] | None] = {}
        self._outputs: list[Any] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._content

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Bind memory that the caller keeps alive."""
        _require_cpu(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Bind memory that the caller keeps alive or, without `buffer_ptr`, a new array a run."""
        _require_cpu(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
        elif element_type is None or shape is None:
            raise ValueError(f"the buffer of output '{name}' needs an element type and a shape")
        else:
            self._buffers[name] = _array_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(output) for output in self._outputs]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [x.copy() if isinstance(x, np.ndarray) else x for x in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs = []

    def synchronize_inputs(self) -> None:
        """Do nothing: there is no device to wait for."""

    synchronize_outputs = synchronize_inputs

    def _output_names(self) -> list[str]:
        if not self._buffers:
            raise error(Status.INVALID_ARGUMENT, "no output is bound")
        return list(self._buffers)

    def _deliver(self, outputs: list[Any]) -> None:
        self._outputs = []
        for (name, buffer), output in zip(self._buffers.items(), outputs, strict=True):
            if buffer is not None:
                has, needs = (f"{x.dtype}{list(x.shape)}" for x in (buffer, np.asarray(output)))
                if has != needs:
                    message = f"output '{name}' is {needs}, but its buffer is {has}"
                    raise error(Status.INVALID_ARGUMENT, message)
                buffer[...] = output
            self._outputs.append(output if buffer is None else buffer)
