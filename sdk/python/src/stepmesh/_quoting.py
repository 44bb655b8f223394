"""Shortens a result by what it repeats: of its task's state, and among its Sends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

# Below this size, looking for repeats costs more than sending them.
_SMALLEST = 2 << 10
# A value of the state is searched only if it is at most this many times the size of the result.
_MAX_SOURCE_FACTOR = 8
# A source is known by the block at every stride of it.
_BLOCK = 48
_STRIDE = 256
_SHORTEST_QUOTE = 96


def _common_prefix(source: bytes, offset: int, text: bytes, at: int) -> int:
    """Compares in steps that double and then halve, so that the work is done in C."""
    view = memoryview(source)
    length = 0
    step = _STRIDE
    growing = True
    while step:
        part = view[offset + length : offset + length + step]
        if len(part) == step and text.startswith(part, at + length):
            length += step
            step *= 2 if growing else 1
        else:
            growing = False
            step //= 2
    return length


def _common_suffix(source: bytes, end: int, text: bytes, floor: int, at: int) -> int:
    """How much of text[floor:at] the source has just before `end`."""
    view = memoryview(source)
    least = 0
    most = min(end, at - floor)
    while least < most:
        tried = (least + most + 1) // 2
        if text.endswith(view[end - tried : end], floor, at):
            least = tried
        else:
            most = tried - 1
    return least


class _Sources:
    """Channels, which go by their names, and the texts that Sends have spelled out, which go by their numbers."""

    def __init__(self) -> None:
        self._blocks: dict[bytes, tuple[str | int, bytes, int]] = {}
        self._spelled = 0

    def add(self, name: str | int, text: bytes) -> None:
        for at in range(0, len(text) - _SHORTEST_QUOTE + 1, _STRIDE):
            self._blocks.setdefault(text[at : at + _BLOCK], (name, text, at))

    def add_spelled(self, text: bytes) -> None:
        self.add(self._spelled, text)
        self._spelled += 1

    def quote(self, text: bytes) -> list[graph_pb2.Piece]:
        """The pieces that make up a text, or none if it is best sent whole."""
        if len(text) < _SMALLEST or not self._blocks:
            return []
        pieces = [graph_pb2.Piece()]
        done = 0
        at = 0
        misses = 0
        while at + _BLOCK <= len(text):
            found = self._match(text, done, at) if text[at : at + _BLOCK] in self._blocks else None
            if not found:
                # Hurry through new text. An odd step still meets every alignment of a block.
                misses += 1
                at += 1 + 2 * min(misses // _STRIDE * 4, 32)
                continue
            piece, start = found
            pieces[-1].insert = text[done:start]
            pieces.append(piece)
            done = start + piece.length
            at = done
            misses = 0
        pieces[-1].insert = text[done:]
        return pieces if len(pieces) > 1 else []

    def _match(self, text: bytes, floor: int, at: int) -> tuple[graph_pb2.Piece, int] | None:
        name, source, offset = self._blocks[text[at : at + _BLOCK]]
        before = _common_suffix(source, offset, text, floor, at)
        length = before + _common_prefix(source, offset, text, at)
        if length < _SHORTEST_QUOTE:
            return None
        piece = graph_pb2.Piece(offset=offset - before, length=length)
        if isinstance(name, str):
            piece.channel = name
        else:
            piece.source = name
        return piece, at - before


def _sources_for(size: int, state: Mapping[str, bytes]) -> _Sources:
    sources = _Sources()
    for channel, text in state.items():
        if len(text) <= _MAX_SOURCE_FACTOR * size:
            sources.add(channel, text)
    return sources


def _shorten(sources: _Sources, writes: Iterable[graph_pb2.Write], sends: Iterable[graph_pb2.Send]) -> None:
    for write in writes:
        if pieces := sources.quote(write.value):
            write.value = b""
            write.pieces.extend(pieces)
    for send in sends:
        arg = send.arg
        pieces = sources.quote(arg)
        for spelled in [piece.insert for piece in pieces] or [arg]:
            sources.add_spelled(spelled)
        if pieces:
            send.arg = b""
            send.pieces.extend(pieces)


def shorten(writes: Sequence[graph_pb2.Write], sends: Sequence[graph_pb2.Send], state: Mapping[str, bytes]) -> None:
    size = sum(part.ByteSize() for part in (*writes, *sends))
    if size >= _SMALLEST:
        _shorten(_sources_for(size, state), writes, sends)


def shorten_result(result: pb.TaskResult, state: Mapping[str, bytes]) -> None:
    update = result.parent if result.HasField("parent") else result.update
    shorten(update.writes, update.sends, state)
    value = result.value
    if len(value) >= _SMALLEST and (pieces := _sources_for(len(value), state).quote(value)):
        result.pieces.pieces.extend(pieces)


def arguments(sends: Iterable[graph_pb2.Send]) -> Iterator[bytes]:
    """Spells out the arguments of Sends that quote only each other."""
    spelled: list[bytes] = []
    for send in sends:
        parts: list[bytes] = []
        for piece in send.pieces:
            source = spelled[piece.source] if piece.length else b""
            parts += (source[piece.offset : piece.offset + piece.length], piece.insert)
        spelled += [piece.insert for piece in send.pieces] or [send.arg]
        yield b"".join(parts) or send.arg
