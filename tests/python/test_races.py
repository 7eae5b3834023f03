"""Races that kl.checking finds on the CPU, and the kinds of order that it knows."""

import re

import numpy as np
import pytest

import kernlet as kl
from support.checking import fault_of, run_cleanly

# Each line is one of the kernel's, from line 2 on.
RACES = {
    "a slot written again after a shuffle": """
        if (t == 0) s[0] = 1; __syncthreads();
        int v = __shfl_xor_sync(~0u, s[0], 1);
        if (t == 0) s[0] = v + 1; x[i] = v;""",
    "no second barrier": """
        for (int round = 0; round < x[128]; ++round) {
          s[t] = t + round; __syncthreads();
          x[i] += s[63 - t]; }""",
    "no first barrier": """
        int v = 0;
        s[t] = t;
        x[i] = v + s[63 - t];""",
    "a warp that counts on running in step": """
        volatile int* v = s; v[t] = t; __syncthreads(); if (t >= 16) return;
        v[t] += v[t + 1];
        x[i] = v[t];""",
    "a shuffle of other lanes": """
        if (t == 0) s[0] = 1;
        if (t % 32 < 16) __syncwarp(0xffff); else __syncwarp(0xffff0000);
        if (t == 20) x[i] = s[0];""",
    "a sum without atomics": """
        if (blockIdx.x > 0) return;
        int v = x[0];
        x[0] = v + 1;""",
    "blocks that write one item": """
        if (t > 0) return;
        if (blockIdx.x == 0) x[0] = 1;
        if (blockIdx.x == 1) x[0] = 2;""",
    "a block that reads another's result": """
        if (blockIdx.x == 0) x[t] = 1;
        __syncthreads();
        if (blockIdx.x == 1) x[i] = x[t];""",
    "a last block with no fence": """
        if (t > 0) return;
        x[blockIdx.x] = 1;
        if (atomicAdd(x + 2, 1) == 1) x[3] = x[1 - blockIdx.x];""",
    "a queue behind a claim": """
        if (blockIdx.x > 0 || atomicCAS(x + t, 0, 1) != 0) return;
        int n = x[129];
        x[129] = n + 1;""",
    "bins read while they are counted": """
        s[t] = 0; __syncthreads();
        atomicAdd(s + t % 4, 1);
        if (t < 4) x[i] = s[t];""",
}
LINES = {
    "a slot written again after a shuffle": {3, 4},
    "a warp that counts on running in step": {3},
    "a shuffle of other lanes": {2, 4},
    "a block that reads another's result": {2, 4},
}
ORDERED = {
    "barriers": "s[t] = t; __syncthreads(); int v = s[63 - t]; __syncthreads(); s[t] = v;",
    "a warp's sync": "s[t] = t; __syncwarp(); x[i] = s[t ^ 31];",
    "a chain of partial syncs": """s[t] = t;
        if (t < 2) __syncwarp(3); if (t == 1 || t == 2) __syncwarp(6); if (t == 2) x[i] = s[0];""",
    "a thread that returned": "s[t] = t; if (t > 31) return; __syncthreads(); x[i] = s[t + 32];",
    "one value from all": "x[0] = 5; s[0] = 1; x[1 + i] = s[0];",
    "bytes of one word": "((char*)x)[i] = t; ((short*)s)[t] = t;",
    "atomics": "atomicAdd(x, t); atomicMax(x + 1, i);",
    "a loop of atomicCAS": """int old = *x, seen;
        do { seen = old; old = atomicCAS(x, seen, seen + 1); } while (old != seen);""",
    "a lock": """if (t > 0) return;
        while (atomicCAS(x, 0, 1)) {} x[1] += 1; atomicExch(x, 0);""",
    "a lock that each thread takes": "while (atomicCAS(x, 0, 1)) {} ++x[1]; atomicExch(x, 0);",
    "a lock that one lane takes for its warp": """if (t < 32) s[t] = 0; __syncthreads();
        for (int turn = 0; turn < 2; ++turn) {
          if (turn == t / 32) {
            if (t % 32 == 0) while (atomicAdd(x + blockIdx.x, 0) != turn) {}
            __syncwarp(); s[t % 32] += 1; __threadfence_block(); __syncwarp();
            if (t % 32 == 0) atomicAdd(x + blockIdx.x, 1); } }""",
    "functions that write through pointers": """float* f = (float*)s;
        if (t < 16) sincosf(t, f + t, f + 16 + t);
        if (t < 16) { modff(t, f + 32 + t); frexpf(t, s + 48 + t); }
        __syncthreads(); x[i] = s[63 - t] != 0;""",
    "the last block": """x[i] = 1; __threadfence(); __syncthreads();
        if (t == 0) s[0] = atomicAdd(x + 129, 1); __syncthreads();
        if (s[0] == 1) x[t] += x[64 + t];""",
    "a volatile flag": """volatile int* flag = x + 129; if (t > 0) return;
        if (blockIdx.x == 0) { x[0] = 1; __threadfence(); *flag = 1; }
        else { while (!*flag) {} x[1] = x[0]; }""",
}


def launch(body):
    head = "__global__ void k(int* x) { __shared__ int s[64]; int t = threadIdx.x, "
    return kl.Kernel(f"{head}i = 64 * blockIdx.x + t; {body} }}", "k")[2, 64]


def data():
    return np.array([0] * 128 + [2, 0], "i4")


@pytest.mark.parametrize("name", RACES)
def test_a_race_names_both_lines(name):
    error = fault_of(launch(RACES[name]), data())
    assert error.kind == "race"
    assert set(map(int, re.findall(r"line (\d)", str(error)))) == LINES.get(name, {3, 4})


@pytest.mark.parametrize("name", ORDERED)
def test_what_is_ordered_is_no_race(name):
    plain, checked, kernel = data(), data(), launch(ORDERED[name])
    kernel(plain)
    run_cleanly(kernel, checked)
    assert checked.tolist() == plain.tolist()


def test_a_fault_under_a_lock_does_not_hang_the_other_blocks():
    body = """if (t > 0) return;
        while (atomicCAS(x, 0, 1)) {}
        for (volatile int j = 0; j < 1000000; j = j + 1) {}
        x[130] = 1;"""
    assert fault_of(launch(body), data()).kind == "bounds"


def test_a_racing_write_is_not_made():
    x = data()
    assert "Put __syncthreads()" in str(fault_of(launch("if (i < 64) x[0] = t + 1;"), x))
    assert x[0] == 1


def test_a_block_that_outlasts_its_clock_says_so():
    kernel = kl.Kernel(
        "__global__ void k(int* x) { for (int i = 0; i < 70000; ++i) { ++*x; __syncthreads(); } }",
        "k",
    )
    with pytest.warns(RuntimeWarning, match="first 65535 barriers"), kl.checking():
        kernel[1, 1](data())
