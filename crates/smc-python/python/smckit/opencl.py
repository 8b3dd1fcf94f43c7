"""The OpenCL devices."""

from dataclasses import dataclass

from . import native


@dataclass(frozen=True)
class Device:
    """`backend=f"opencl:{device.index}"` runs on it."""

    index: int
    name: str
    kind: str
    platform: str
    #: In bytes.
    memory: int
    supports_f64: bool


def devices() -> list[Device]:
    """Lists the OpenCL devices. Without a driver there are none."""
    return [Device(**fields) for fields in native.run("Devices").result]
