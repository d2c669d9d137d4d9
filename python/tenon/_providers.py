"""ONNX Runtime's execution providers, of which Tenon has the CPU's alone."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

CPU = "CPUExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]]


def get_available_providers() -> list[str]:
    return [CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def check_providers(providers: Providers | None, options: ProviderOptions | None) -> None:
    """Warn the caller's caller of each provider that it will not get."""
    if isinstance(providers, str):
        raise ValueError(f"providers must be a list, as in [{providers!r}]")
    if providers is not None and options is not None and len(providers) != len(options):
        raise ValueError(f"there are {len(providers)} providers, but options for {len(options)}")
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU:
            warnings.warn(f"provider '{name}' is not available: using {CPU}", stacklevel=3)
