from collections.abc import Callable
from typing import Any

VERSION: str

class PathsHandle: ...

def run(
    request: str,
    files: list[bytes],
    paths: list[PathsHandle],
    threads: int | None,
    show: Callable[[int, int, float | None, float | None], None],
) -> tuple[dict[str, Any], BaseException | None]: ...
def command(model: str | None, files: list[bytes], arguments: list[str]) -> int: ...
