"""The backward pass between two products: a part's output, and its input's gradient."""

from typing import NamedTuple

import numpy as np
from numba import prange

from proxygap.local.fast.compiled import rows
from proxygap.local.fast.compiled.product import LANES, add_product
from proxygap.local.fast.compiled.runtime import Array, Scaling, helper, kernel

_POSITIONS_AT_ONCE = 16


class Spans(NamedTuple):
    """Span i is nodes[firsts[i] : ends[i]], on a path that begins at nodes[roots[i]]."""

    nodes: Array
    roots: Array
    firsts: Array
    ends: Array


@kernel
def norm(x_ND: Array, scaling: Scaling, normed_ND: Array, grad_ND: Array) -> None:
    """The gradient is changed in place."""
    for node in prange(len(x_ND)):
        x_D, grad_D = rows.widened(x_ND[node]), rows.widened(grad_ND[node])
        rows.normalise_gradient(grad_D, x_D, scaling, 0)
        rows.store(grad_ND[node], grad_D)
        rows.normalise(x_D, scaling, 0)
        rows.store(normed_ND[node], x_D)


@kernel
def swiglu(gate_up_N2I: Array, grad_NI: Array) -> None:
    """In place: the input becomes its gradient, and the output's gradient becomes the output."""
    for node in prange(len(grad_NI)):
        gate_I, up_I = rows.widened(gate_up_N2I[node, 0]), rows.widened(gate_up_N2I[node, 1])
        grad_I = rows.widened(grad_NI[node])
        for i in range(len(grad_I)):
            slope, up, grad = rows.sigmoid(gate_I[i]), up_I[i], grad_I[i]
            opened = gate_I[i] * slope
            gate_I[i] = grad * up * (slope + opened - opened * slope)
            up_I[i], grad_I[i] = grad * opened, opened * up
        rows.store(gate_up_N2I[node, 0], gate_I)
        rows.store(gate_up_N2I[node, 1], up_I)
        rows.store(grad_NI[node], grad_I)


@kernel
def attention(
    qkv_NHE: Array,
    qk_norm: Scaling,
    angles: tuple[Array, Array],
    spans: Spans,
    crews: int,
    grad_NHE: Array,
) -> None:
    """In place, like `swiglu`. Spans share ancestors, so each crew sums their gradients apart."""
    (nodes, heads, width), (cos_NE, sin_NE) = grad_NHE.shape, angles
    kv_heads = (qkv_NHE.shape[1] - heads) // 2
    turned_NHE = np.empty(qkv_NHE.shape, np.float32)
    for node in prange(nodes):
        rows.store(turned_NHE[node].ravel(), qkv_NHE[node].ravel())
        rows.turn(turned_NHE[node][:-kv_heads], qk_norm, cos_NE[node], sin_NE[node])
    crew_sums = np.zeros((crews, nodes, 2 * kv_heads, width), np.float32)
    for worker in prange(crews * kv_heads):
        crew, kv_head = divmod(np.int64(worker), kv_heads)
        for span in range(crew, len(spans.roots), crews):
            path_S = spans.nodes[spans.roots[span] : spans.ends[span]]
            first = spans.firsts[span] - spans.roots[span]
            _attend(turned_NHE, path_S, first, kv_head, grad_NHE, crew_sums[crew])
    for node in prange(nodes):
        grad_HE, to_kv = turned_NHE[node], turned_NHE[node][heads:].ravel()
        rows.store(to_kv, crew_sums[0, node].ravel())
        for crew in range(1, crews):
            rows.add(to_kv, crew_sums[crew, node].ravel())
        rows.turn_gradient(grad_HE[:-kv_heads], qkv_NHE[node], qk_norm, cos_NE[node], sin_NE[node])
        rows.store(qkv_NHE[node].ravel(), grad_HE.ravel())


@helper
def _attend(
    turned_NHE: Array, path_S: Array, first: int, kv_head: int, grad_NHE: Array, to_kv_NHE: Array
) -> None:
    """For the path's nodes from `first` on. Their queries become their queries' gradients."""
    (_, heads, width), kv_heads = grad_NHE.shape, to_kv_NHE.shape[1] // 2
    sharing, scale = heads // kv_heads, np.float32(width**-0.5)
    k_SE, k_ES = _both_ways(turned_NHE, path_S, heads + kv_head)
    v_SE, v_ES = _both_ways(turned_NHE, path_S, heads + kv_heads + kv_head)
    to_k_SE, to_v_SE = rows.zeros(len(path_S), width), rows.zeros(len(path_S), width)
    for start in range(first, len(path_S), _POSITIONS_AT_ONCE):
        end = min(start + _POSITIONS_AT_ONCE, len(path_S))
        queries = (end - start) * sharing
        q_QE, grad_QE = rows.zeros(queries, width), rows.zeros(queries, width)
        for q in range(queries):
            node, head = path_S[start + q // sharing], kv_head * sharing + q % sharing
            rows.store(q_QE[q], turned_NHE[node, head])
            rows.store(grad_QE[q], grad_NHE[node, head])
        shares_QS, to_scores_QS = rows.zeros(queries, _whole(end)), rows.zeros(queries, _whole(end))
        add_product(shares_QS, q_QE, k_ES)
        add_product(to_scores_QS, grad_QE, v_ES)
        for q in range(queries):
            rows.softmax(shares_QS[q], 0, start + q // sharing + 1, scale)
            rows.softmax_gradient(to_scores_QS[q], shares_QS[q], scale)
        add_product(to_k_SE[:end], to_scores_QS.T, q_QE)
        add_product(to_v_SE[:end], shares_QS.T, grad_QE)
        mixed_QE, to_q_QE = rows.zeros(queries, width), rows.zeros(queries, width)
        add_product(mixed_QE, shares_QS, v_SE[:end])
        add_product(to_q_QE, to_scores_QS, k_SE[:end])
        for q in range(queries):
            node, head = path_S[start + q // sharing], kv_head * sharing + q % sharing
            rows.store(turned_NHE[node, head], to_q_QE[q])
            rows.store(grad_NHE[node, head], mixed_QE[q])
    for key in range(len(path_S)):
        rows.add(to_kv_NHE[path_S[key], kv_head], to_k_SE[key])
        rows.add(to_kv_NHE[path_S[key], kv_heads + kv_head], to_v_SE[key])


@helper
def _both_ways(x_NHE: Array, path_S: Array, head: int) -> tuple[Array, Array]:
    width = x_NHE.shape[2]
    x_SE, x_ES = rows.zeros(len(path_S), width), rows.zeros(width, _whole(len(path_S)))
    for key in range(len(path_S)):
        rows.store(x_SE[key], x_NHE[path_S[key], head])
    for i in range(width):
        for key in range(len(path_S)):
            x_ES[i, key] = x_SE[key, i]
    return x_SE, x_ES


@helper
def _whole(count: int) -> int:
    return -(-count // LANES) * LANES
