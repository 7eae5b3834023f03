"""For the tests of the disk cache."""

import hashlib
import struct

import kernlet as kl

NO_COMPILERS = {"KERNLET_CUDA_HOME": "/nonexistent", "KERNLET_CXX": "/nonexistent/g++"}


def build(kernel, *examples, arch="sm_90a"):
    """The compiled kernel, and how many compiler runs it took."""
    before = kl.cache.stats().compiles
    compiled = kernel.compile(*examples, arch=arch)
    return compiled, kl.cache.stats().compiles - before


def numbered(number):
    """A new Kernel, whose number shows in its shared memory's size."""
    body = f"__shared__ volatile char s[{number}]; s[*x] = 1; *x = s[1];"
    return kl.Kernel(f"__global__ void k(int* x) {{ {body} }}", "k")


def files(folder):
    return sorted(path for path in folder.glob("??/*"))


def with_version(sealed, version):
    body = sealed[:8] + struct.pack("<Q", version) + sealed[16:-64]
    return body + hashlib.blake2b(body, digest_size=32).hexdigest().encode()
