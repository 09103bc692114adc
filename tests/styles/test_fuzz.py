"""Whatever a file holds, it opens as a style that can be used, or is refused in one sentence."""

import io
import json
import struct
import zipfile

import pytest
import safetensors.torch
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from styleforge import StyleForgeError, networks, paths
from styleforge.styles.store import open_style, style_file
from styleforge.styles.style import encode_style

STYLE = style_file(paths.MODELS, "kiss").read_bytes()
(_LENGTH,) = struct.unpack("<Q", STYLE[:8])
TABLE, BODY = json.loads(STYLE[8 : 8 + _LENGTH]), STYLE[8 + _LENGTH :]
HEADER = json.loads(TABLE["__metadata__"]["styleforge"])
DTYPES = sorted({each for each in vars(torch).values() if isinstance(each, torch.dtype)}, key=str)

texts = st.text(st.characters(exclude_categories=()), max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(texts | st.sampled_from(["classic", "steady"]), inner, max_size=3)
    ),
    max_leaves=5,
)
edits = st.lists(st.tuples(st.integers(0, 2**16), st.integers(0, 3), st.binary(max_size=3)))
many = settings(max_examples=150)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    file = tmp_path_factory.mktemp("fuzz") / "odd"

    def opens_or_is_refused(data):
        file.write_bytes(data)
        try:
            style = open_style(file)
        except StyleForgeError as error:
            message = str(error).encode()  # A page or a terminal must be able to encode it.
            assert message.startswith(b"odd ") and b"\n" not in message and len(message) < 300
            return
        "".join([style.name, style.title, style.artist]).encode()
        for network in style.networks:
            norms = style.weights(network).norms
            shapes = networks.blank(network).style_shapes()
            assert {name: each.shape for name, each in norms.items()} == shapes
            assert all(each.isfinite().all() for each in norms.values())
        file.write_bytes(encode_style(style))
        assert open_style(file).name == style.name

    return opens_or_is_refused


@pytest.fixture(scope="module")
def state(checkpoint):
    return torch.load(checkpoint)


def edited(data, changes):
    data = bytearray(data)
    for place, removed, added in changes:
        start = place % (len(data) + 1)
        data[start : start + removed] = added
    return bytes(data)


def with_table(table):
    text = json.dumps(table).encode()
    return struct.pack("<Q", len(text)) + text + BODY


def saved(contents, **options):
    torch.save(contents, file := io.BytesIO(), **options)
    return file.getvalue()


@many
@given(st.binary(max_size=40), st.sampled_from([b"", b"PK\3\4", b"\x80\2", b"\2\0\0\0\0\0\0\0{"]))
def test_any_bytes(check, data, start):
    check(start + data)


@many
@given(edits, st.none() | st.integers(0, len(STYLE)))
def test_a_damaged_style_file(check, changes, end):
    check(edited(STYLE, changes)[:end])


@many
@given(
    st.builds(
        lambda key, value: json.dumps(HEADER | {key: value}), st.sampled_from([*HEADER]), values
    )
)
@example("[" * 100_000)
@example(json.dumps(HEADER | {"title": "\ud800"}))
def test_any_header(check, header):
    check(with_table(TABLE | {"__metadata__": {"styleforge": header}}))


@many
@given(
    st.sampled_from(sorted(TABLE.keys() - {"__metadata__"})),
    st.sampled_from(["BF16", "F32", "I16", "U16", "BOOL", "F8_E4M3", "F8_E8M0", "F4", "C64"]),
    st.sampled_from([0.25, 0.5, 1, 2, 4]),
)
def test_a_tensor_of_another_type(check, name, dtype, stretch):
    shape = [int(TABLE[name]["shape"][0] * stretch)]
    check(with_table(TABLE | {name: TABLE[name] | {"dtype": dtype, "shape": shape}}))


@given(edits, st.booleans())
def test_a_damaged_pickle(check, state, changes, is_zipped):
    data = saved(state, _use_new_zipfile_serialization=is_zipped)
    if not is_zipped:
        return check(edited(data[:8000], changes) + data[8000:])
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(new := io.BytesIO(), "w") as to:
        for name in old.namelist():
            to.writestr(name, edited(old.read(name), changes if name.endswith(".pkl") else []))
    return check(new.getvalue())


@many
@given(values, st.sampled_from(["model", "conv1.conv2d.bias"]) | texts)
@example(0, "two\nlines")
def test_a_checkpoint_of_any_values(check, value, key):
    check(saved(value))
    check(saved({key: value}))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.slow
def test_a_checkpoint_of_any_type(check, state, dtype):
    for save in (saved, safetensors.torch.save):
        try:
            odd = torch.zeros(32 * dtype.itemsize, dtype=torch.uint8).view(dtype)
            data = save(state | {"in1.weight": odd})
        except (KeyError, RuntimeError, ValueError, AssertionError):  # no file can hold it
            continue
        check(data)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "odd",
    [
        lambda t: t.to_sparse(),
        lambda t: t.to("meta"),
        lambda t: t[:1].expand(32),
        lambda t: t / 0,
        lambda t: t * 1e30,
        torch.nn.Parameter,
        lambda t: t.tolist(),
        lambda t: torch.nested.nested_tensor([t]),
        lambda t: t._neg_view(),
    ],
)
def test_a_checkpoint_with_an_odd_tensor(check, state, odd):
    check(saved(state | {"in1.weight": odd(state["in1.weight"])}))
