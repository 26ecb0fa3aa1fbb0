"""The arithmetic that kernels are made of, against torch and NumPy."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import proxygap
from proxygap.local.fast.compiled import rows, runtime
from proxygap.local.fast.compiled.panels import TwoWayPanelMatrix
from proxygap.local.fast.compiled.product import LANES, add_product
from proxygap.local.fast.compiled.runtime import array

store = numba.njit(lambda target, x: rows.store(target, x))
softmax = numba.njit(lambda x, start, end: rows.softmax(x, start, end, np.float32(0.5)))
multiply = numba.njit(lambda total, left, right: add_product(total, left, right))


@given(st.lists(st.floats(width=32, allow_nan=False), max_size=40))
@settings(deadline=None)
def test_bfloat16_is_rounded_as_torch_rounds_it_and_widened_exactly(numbers):
    ties = [1 + 2**-8, 1 + 3 * 2**-8]
    x = torch.tensor([*numbers, *ties, torch.nan])
    narrow, wide = torch.empty_like(x, dtype=torch.bfloat16), torch.empty_like(x)
    store(array(narrow), array(x))
    store(array(wide), array(narrow))
    torch.testing.assert_close(wide, x.bfloat16().float(), rtol=0, atol=0, equal_nan=True)


@given(st.lists(st.floats(-1e4, 1e4, width=32), min_size=1, max_size=70), st.data())
@settings(deadline=None)
def test_a_softmax_gives_no_share_outside_its_range(scores, data):
    start = data.draw(st.integers(0, len(scores) - 1))
    end = data.draw(st.integers(start + 1, len(scores)))
    shares = torch.tensor(scores)
    expected = (shares[start:end].double() / 2).softmax(0).float()
    softmax(array(shares), start, end)
    torch.testing.assert_close(shares[start:end], expected, rtol=1e-5, atol=1e-12)
    assert not shares[:start].any()
    assert not shares[end:].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("height", [1, 2, 3, 4, 8])
def test_a_product_is_added_once_to_each_row_and_nowhere_else(dtype, height):
    torch.manual_seed(0)
    table, left = torch.randn(height + 2, 3 * LANES), torch.randn(7, height).T
    right = torch.randn(9, 3 * LANES).to(dtype)
    expected = table.clone()
    expected[1:-1, LANES:] += left @ right[:7, : 2 * LANES].float()
    multiply(array(table[1:-1, LANES:]), array(left), array(right))
    torch.testing.assert_close(table, expected)


@given(
    st.sampled_from([1, 7, 8, 9, 33, 128, 129, 300]),
    st.sampled_from([32, 96, 2048, 2080, 3072]),
    st.sampled_from([32, 160, 2304]),
)
@settings(deadline=None, max_examples=25)
def test_panels_give_torchs_products_for_any_shape(count, inputs, outputs):
    torch.manual_seed(0)
    weight, bias = torch.randn(outputs, inputs).bfloat16(), torch.randn(outputs).bfloat16()
    panels = TwoWayPanelMatrix(weight, bias, torch.float32)
    x, grad = torch.randn(count, inputs), torch.randn(outputs, count).T
    torch.testing.assert_close(panels.forward(x), x @ weight.float().T + bias, rtol=0, atol=1e-3)
    torch.testing.assert_close(panels.backward(grad), grad @ weight.float(), rtol=0, atol=1e-3)


def test_panels_keep_the_small_terms_of_a_long_sum():
    terms = torch.full((1, 2**15), 2.0**-25)
    terms[0, 0] = 1
    ones = TwoWayPanelMatrix(torch.ones(2**15, LANES).bfloat16(), None, torch.float32)
    assert ones.backward(terms)[0, 0] - 1 == pytest.approx(2**-10, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("vectors", "width"), [("AVX512", 32), ("AVX2", 16)])
def test_panels_of_either_width_are_right_on_any_cpu(vectors, width):
    program = (
        f"import torch; torch.backends.cpu.get_cpu_capability = lambda: {vectors!r}\n"
        "from proxygap.local.fast.compiled import panels\n"
        "weight, x = torch.randint(9, (64, 2304)).float(), torch.randint(9, (131, 2304)).float()\n"
        "y = panels.PanelMatrix(weight.bfloat16(), None, torch.float32).forward(x)\n"
        "print(panels._WIDTH, torch.equal(y, x @ weight.T))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{width} True\n"


def test_kernels_take_torchs_threads_and_leave_their_number_alone():
    program = (
        "import numba, torch\n"
        "from proxygap.local.fast.compiled.runtime import torch_threads\n"
        "with torch_threads(): print(torch.get_num_threads(), numba.get_num_threads())"
    )
    variables = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "3"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert printed == "1 1\n"


@pytest.mark.slow
def test_a_kept_kernel_is_used_again_until_a_helper_changes(tmp_path):
    shutil.copytree(
        Path(proxygap.__file__).parent,
        tmp_path / "proxygap",
        ignore=shutil.ignore_patterns("__pyc*"),
    )
    folder = tmp_path / "proxygap/local/fast/compiled"
    (folder / "outer.py").write_text(
        "from .inner import number\nfrom .runtime import kernel\n"
        "@kernel\ndef call(): return number()\n"
    )
    program = (
        "from proxygap.local.fast.compiled.outer import call\n"
        "print(call(), len(call.stats.cache_hits))"
    )

    def run(number):
        helper = f"from .runtime import helper\n@helper\ndef number(): return {number}\n"
        (folder / "inner.py").write_text(helper)
        command = [sys.executable, "-W", "ignore", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [run(1), run(1), run(22)] == [["1", "0"], ["1", "1"], ["22", "0"]]


def test_a_kernel_runs_where_nothing_can_be_kept(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])

    @runtime.kernel
    def double(x):
        for i in numba.prange(len(x)):
            x[i] *= 2

    x = np.arange(3.0)
    with runtime.torch_threads():
        double(x)
    assert x.tolist() == [0, 2, 4]
