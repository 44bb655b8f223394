"""Seeded random results: what is shortened spells out as it was, and what repeats is sent once."""

import random

import pytest

from stepmesh import _quoting
from stepmesh.v1 import graph_pb2
from stepmesh.v1 import worker_pb2 as pb

SEEDS = range(40)


def fresh(rng, size):
    """A small alphabet or a short period makes blocks repeat in many places."""
    alphabet = rng.choice([b"ab", b"abcdefgh", bytes(range(256))])
    period = bytes(rng.choices(alphabet, k=rng.choice([1, 7, 300, size + 1])))
    return (period * (size // len(period) + 1))[:size]


def spliced(rng, sources):
    """New text among stretches of the sources, with lengths around those at which quoting starts."""
    parts = []
    for _ in range(rng.randrange(8)):
        source = rng.choice([*sources, fresh(rng, 600)])
        start = rng.choice([0, rng.randrange(len(source) + 1)])
        parts.append(source[start : start + rng.choice([1, 47, 48, 95, 96, 97, 256, 257, 3000, len(source)])])
    return b"".join(parts)


def spell(pieces, state, spelled=()):
    """Reads pieces as the coordinator does, which refuses one that reaches outside its source."""
    text = b""
    for piece in pieces:
        if piece.length:
            source = state[piece.channel] if piece.channel else spelled[piece.source]
            assert piece.offset + piece.length <= len(source)
            text += source[piece.offset : piece.offset + piece.length]
        text += piece.insert
    return text


def draw_state(rng):
    return {name: fresh(rng, rng.choice([0, 95, 96, 2048, 9000])) for name in ("a", "b", "c")}


def draw_texts(rng, sources):
    texts = []
    for _ in range(rng.randint(1, 5)):
        texts.append(spliced(rng, [*sources, *texts]))
    return texts


@pytest.mark.parametrize("seed", SEEDS)
def test_writes_and_sends_spell_out_as_they_were(seed):
    rng = random.Random(seed)
    state = draw_state(rng)
    values = draw_texts(rng, state.values())
    args = draw_texts(rng, state.values())
    update = graph_pb2.Update(writes=[{"value": value} for value in values], sends=[{"arg": arg} for arg in args])
    result = pb.TaskResult(**{rng.choice(["update", "parent"]): update})
    _quoting.shorten_result(result, state)
    shortened = result.parent if result.HasField("parent") else result.update

    assert [write.value + spell(write.pieces, state) for write in shortened.writes] == values
    spelled = []
    for send, arg in zip(shortened.sends, args, strict=True):
        assert send.arg + spell(send.pieces, state, spelled) == arg
        spelled += [piece.insert for piece in send.pieces] or [send.arg]
    assert shortened.ByteSize() <= update.ByteSize()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_value_spells_out_as_it_was(seed):
    rng = random.Random(seed)
    state = draw_state(rng)
    value = spliced(rng, state.values())
    result = pb.TaskResult(value=value)
    _quoting.shorten_result(result, state)
    assert result.value + spell(result.pieces.pieces, state) == value


@pytest.mark.parametrize("seed", SEEDS)
def test_arguments_undoes_the_shortening_of_sends(seed):
    rng = random.Random(seed)
    args = draw_texts(rng, [fresh(rng, 9000)])
    sends = [graph_pb2.Send(arg=arg) for arg in args]
    _quoting.shorten([], sends, {})
    assert list(_quoting.arguments(sends)) == args


@pytest.mark.parametrize("seed", SEEDS)
def test_a_changed_copy_of_the_state_costs_about_its_change(seed):
    rng = random.Random(seed)
    old = rng.randbytes(50_000)
    at = rng.randrange(len(old) // 2)  # the search hurries through new text, so it may miss a short end
    change = rng.randbytes(rng.randrange(2000))
    write = graph_pb2.Write(value=old[:at] + change + old[at + rng.randrange(500) :])
    _quoting.shorten([write], [], {"text": old})
    assert write.ByteSize() < len(change) + 500


@pytest.mark.parametrize("seed", SEEDS)
def test_what_many_sends_share_is_sent_once(seed):
    rng = random.Random(seed)
    shared = rng.randbytes(20_000)
    sends = [graph_pb2.Send(arg=rng.randbytes(rng.randrange(50)) + shared + rng.randbytes(10)) for _ in range(30)]
    _quoting.shorten([], sends, {})
    assert sum(send.ByteSize() for send in sends) < len(shared) + 30 * 100
