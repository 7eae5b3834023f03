"""Compile a kernel into the cache, and show its signature and resources."""

import argparse
import ast
import contextlib
import warnings

import ml_dtypes  # noqa: F401  (It gives NumPy the names of the small floats.)
import numpy as np

import kernlet as kl


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE")
    add("name", metavar="NAME", help='as the program names it, or an instantiation: "sum<float>"')
    add(
        "--arch", action="append", help="such as sm_90a, or host; repeatable; default: this machine"
    )
    add("--args", help='a call to deduce from: "2.0, float32[], int8[][], int64"; [] is an axis')
    add("--specialize", help='as for kernel.specialize: "auto, 256"', metavar="ARGS")
    add("-I", action="append", default=[], dest="include_dirs", metavar="FOLDER")
    add("-D", action="append", default=[], dest="defines", metavar="NAME[=VALUE]")
    add("--option", action="append", default=[], help="a compiler flag: --option=--use_fast_math")
    add("--compiler", default="auto", help="auto, which is the default, nvrtc or nvcc")


def example(text: str) -> object:
    """A Python number or None, a scalar of a dtype, or an array of one."""
    with contextlib.suppress(ValueError, SyntaxError):
        return ast.literal_eval(text)
    try:
        array = np.zeros((1,) * text.count("[]"), text.replace("[]", ""))
    except (TypeError, SyntaxError):
        raise kl.ArgumentValueError(
            f"'{text}' is no example argument. Give a number, a dtype such as int32, or an array "
            "such as float32[]."
        ) from None
    return array if array.ndim else array[()]


def items(text: str) -> list[str]:
    """The parts between commas that are outside all brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "<(") - (letter in ">)")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]


def load(arguments: argparse.Namespace, name: str) -> kl.Kernel:
    macros = (macro.partition("=") for macro in arguments.defines)
    return kl.Kernel.from_file(
        arguments.file,
        name,
        options=arguments.option,
        include_dirs=arguments.include_dirs,
        defines={macro: value if equals else None for macro, equals, value in macros},
        compiler=arguments.compiler,
    )


def show(compiled: kl.CompiledKernel) -> None:
    print(f"{compiled.name}({', '.join(compiled.signature)}) for {compiled.arch}")
    if compiled.arch != "host":
        print(f"  registers      {compiled.registers}")
        print(f"  shared memory  {compiled.shared_bytes} bytes")
        print(f"  stack          {compiled.stack_bytes} bytes")
        print(f"  spills         {compiled.spill_bytes} bytes")
    if compiled.log:
        print(compiled.log)


def build_other_spellings(
    arguments: argparse.Namespace, compiled: kl.CompiledKernel, arch: str
) -> None:
    """A program that specializes the template, or leaves it to deduction, needs other entries."""
    name, _, rest = arguments.name.partition("<")
    template, given = load(arguments, name), items(rest[:-1])
    fitting = [example(text) for text in items(compiled._examples)]
    values = [text if text[0].isdigit() or text in ("true", "false") else kl.auto for text in given]
    for kernel in (template, template.specialize(*given), template.specialize(*values)):
        with contextlib.suppress(kl.ArgumentTypeError, kl.ArgumentValueError, kl.CompileError):
            kernel.compile(*fitting, arch=arch)


def run(arguments: argparse.Namespace) -> int:
    if kl.cache.size_limit() == 0:
        raise kl.SetupError(
            "KERNLET_CACHE_SIZE=0 turns the cache off. Unset it to keep the kernel."
        )
    warnings.simplefilter("error", RuntimeWarning)  # They say that nothing was kept.
    kernel = load(arguments, arguments.name)
    if arguments.specialize is not None:
        given = items(arguments.specialize)
        kernel = kernel.specialize(*(kl.auto if text == "auto" else text for text in given))
    examples = [example(text) for text in items(arguments.args or "")]
    # The examples are host arrays, which alone would choose the CPU.
    for arch in arguments.arch or [kl._core._gpu(0)[1] if kl.gpu_count() else "host"]:
        try:
            compiled = kernel.compile(*examples, arch=arch)
        except kl.ArgumentTypeError as error:
            raise kl.ArgumentTypeError(
                f"{error}\nHere, name an instantiation, or give --args or --specialize."
            ) from None
        show(compiled)
        if arguments.name.endswith(">"):
            build_other_spellings(arguments, compiled, arch)
    return 0
