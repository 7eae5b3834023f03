"""Runs the PTX of a checked launch for the stand-in driver, one thread after another.

It knows the instructions of the checks and of the tests' small kernels. Barriers do nothing.
"""

import contextlib
import ctypes
import itertools
import operator
import re
import struct
import subprocess
from pathlib import Path

import nvidia

PTXAS = next(file for folder in nvidia.__path__ for file in Path(folder).glob("cu13/bin/ptxas"))
WINDOW = 1 << 16
OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "neg": operator.neg,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
    "mad": lambda a, b, c: a * b + c,
    "fma": lambda a, b, c: a * b + c,
    "prmt": lambda a, b, c: sum(
        ((b << 32 | a) >> 8 * (c >> 4 * i & 7) & 255) << 8 * i for i in range(4)
    ),
    "selp": lambda a, b, c: a if c else b,
}


def bits_of(kind):
    return 1 if kind == "pred" else int(kind[1:])


def decode(word, kind):
    word &= (1 << bits_of(kind)) - 1
    if kind == "f32":
        return struct.unpack("f", word.to_bytes(4, "little"))[0]
    return word - (word >> bits_of(kind) - 1 << bits_of(kind)) if kind[0] == "s" else word


def encode(value, kind):
    word = int.from_bytes(struct.pack("f", value), "little") if kind == "f32" else int(value)
    return decode(word, kind) if kind[0] == "s" else word & (1 << bits_of(kind)) - 1


def parse_functions(text):
    functions = {}
    pattern = (
        r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)\(([^)]*)\)[^;{]*\{(.*?)\n\}\n\s*(?=\.|\Z)"
    )
    for name, parameters, body in re.findall(pattern, text, re.DOTALL):
        code, labels = [], {}
        for statement in re.sub(r"\.loc\s.*", "", body).split(";"):
            front, rest = re.match(r"((?:[\s{}]|[\w$]+:(?!:))*)(.*)", statement, re.DOTALL).groups()
            labels |= dict.fromkeys(re.findall(r"[\w$]+", front), len(code))
            if rest and rest[0] != ".":
                guard, opcode, operands = re.match(
                    r"(?:@(\S+)\s+)?(\S+)(.*)", rest, re.DOTALL
                ).groups()
                operands = re.findall(r"\{.*?\}|\(.*?\)|[^,]+", re.sub(r"\s", "", operands))
                code.append((guard, opcode.split("."), operands))
        functions[name] = re.findall(r"([\w$]+_param_\d+)", parameters), code, labels
    return functions


class Thread:
    def __init__(self, functions, symbols, windows, specials):
        self.functions, self.symbols, self.windows = functions, symbols, windows
        self.specials = specials

    def call(self, name, arguments):
        """It gives the function's result, and raises SystemExit for an exit."""
        parameters, code, labels = self.functions[name]
        frame = Frame(self, dict(zip(parameters, arguments, strict=True)))
        at = 0
        while True:
            guard, opcode, operands = code[at]
            at += 1
            if guard and not frame.value(guard):
                continue
            if opcode[0] == "ret":
                return ctypes.string_at(frame.address("func_retval0", ["param"], 1), 8)
            if opcode[0] == "bra":
                at = labels[operands[0]]
            else:
                frame.execute(opcode, operands)


class Frame:
    def __init__(self, thread, parameters):
        self.thread, self.names, self.buffers = thread, parameters, []
        self.names |= thread.symbols | thread.specials

    def value(self, operand):
        if operand.startswith("!"):
            return not self.names[operand[1:]]
        if operand.startswith("0f"):
            return int(operand[2:], 16)
        return int(operand, 0) if re.match(r"-?\d", operand) else self.names[operand]

    def address(self, operand, opcode, size):
        base, _, offset = operand.strip("[]").partition("+")
        if "param" in opcode and base not in self.names:
            self.buffers.append(ctypes.create_string_buffer(64))
            self.names[base] = ctypes.addressof(self.buffers[-1])
        address = decode(self.value(base) + int(offset or 0), "u64")
        for space in self.thread.windows.keys() & opcode:
            assert decode(address, "u32") < WINDOW, "illegal address"
            address = self.thread.windows[space] + decode(address, "u32")
        assert address >= WINDOW, "illegal address"
        assert address % size == 0 or "param" in opcode, "misaligned address"
        return address

    def access(self, opcode, operands):
        name, kind = opcode[0], opcode[-1]
        items, place = operands[1::-1] if name in ("st", "red") else operands[:2]
        items, size = items.strip("{}").split(","), bits_of(kind) // 8
        start = self.address(place, opcode, size * len(items))
        for i, item in enumerate(items):
            address = start + i * size
            old = int.from_bytes(ctypes.string_at(address, size), "little")
            if name == "st":
                new = self.value(item)
            elif "cas" in opcode:
                new = self.value(operands[3]) if old == self.value(operands[2]) else old
            elif name != "ld":
                new = encode(decode(old, kind) + decode(self.value(operands[-1]), kind), kind)
            if name != "ld":
                ctypes.memmove(address, decode(new, f"u{8 * size}").to_bytes(size, "little"), size)
            if name in ("ld", "atom"):
                self.names[item] = decode(old, kind) if kind[0] == "s" else old

    def compute(self, opcode, operands):
        name, kind = opcode[0], opcode[-1]
        words = list(map(self.value, operands))
        if name == "mov":
            return decode(words[0], f"u{bits_of(kind)}")
        if name == "cvta":
            return words[0] + self.thread.windows.get(opcode[-2], 0) * (-1 if "to" in opcode else 1)
        if name == "isspacep":
            inside = {s for s, at in self.thread.windows.items() if 0 <= words[0] - at < WINDOW}
            return kind in inside or (kind == "global" and not inside)
        values = [decode(word, kind) for word in words]
        if name == "cvt":
            return encode(values[0], opcode[-2])
        if name == "setp":
            holds = getattr(operator, opcode[1])(*values[:2])
            return OPERATIONS[opcode[2]](holds, bool(words[2])) if len(words) > 2 else holds
        if "wide" in opcode:
            return encode(OPERATIONS[name](*values[:2], *words[2:]), "u64")
        return encode(OPERATIONS[name](*values), kind)

    def execute(self, opcode, operands):
        name = opcode[0]
        if name == "exit":
            raise SystemExit
        if name in ("ld", "st", "atom", "red"):
            self.access(opcode, operands)
        elif name == "cp" and len(operands) > 2:
            size, read = self.value(operands[2]), self.value(operands[-1])
            data = ctypes.string_at(self.address(operands[1], [], size), read) if read else b""
            ctypes.memmove(self.address(operands[0], opcode, size), data.ljust(size, b"\0"), size)
        elif name == "call":
            arguments = [self.names[one] for one in re.findall(r"\w+", operands[-1])]
            result = self.thread.call(operands[-2], arguments)
            if len(operands) == 3:
                ctypes.memmove(self.address(operands[0][1:-1], ["param"], 1), result, 8)
        elif name not in ("bar", "cp", "membar"):
            self.names[operands[0]] = self.compute(opcode, operands[1:])


class Interpreter:
    def __init__(self, driver, folder):
        self.cuda, self.folder, self.texts = driver.library, folder, {}
        pointer, text = ctypes.c_void_p, ctypes.c_char_p
        self.hooks = (
            ctypes.CFUNCTYPE(pointer, text, pointer)(self.assemble),
            ctypes.CFUNCTYPE(
                None, pointer, text, ctypes.POINTER(ctypes.c_uint), ctypes.POINTER(pointer)
            )(self.launch),
        )

    def assemble(self, text, library):
        self.texts[library] = text.decode()
        (self.folder / "checked.ptx").write_bytes(text)
        subprocess.run([PTXAS, "-arch=sm_90a", "checked.ptx"], cwd=self.folder, check=True)
        self.cubin = ctypes.create_string_buffer((self.folder / "elf.o").read_bytes())
        return ctypes.addressof(self.cubin)

    def place_variables(self, library, windows):
        symbols, used = {}, dict.fromkeys(windows, 1024)
        pattern = r"\.(global|const|shared|local) \.align \d+ \.\w+\s+([\w$]+)(?:\[(\d*)\])?"
        for space, name, count in re.findall(pattern, self.texts[library]):
            address, size = ctypes.c_size_t(), ctypes.c_size_t()
            handle, outputs = ctypes.c_void_p(library), map(ctypes.byref, (address, size))
            self.cuda.cuLibraryGetGlobal(*outputs, handle, name.encode())
            symbols[name] = used.get(space, address.value)
            if space == "const":
                ctypes.memmove(windows[space] + used[space], address.value, size.value)
            if space in used:
                used[space] += (int(count or 1024) + 15) // 16 * 16
        return symbols

    def launch(self, library, symbol, config, parameters):
        buffers = {
            s: (ctypes.c_longdouble * (WINDOW // 16))() for s in ("shared", "local", "const")
        }
        windows = {space: ctypes.addressof(buffer) for space, buffer in buffers.items()}
        functions, name = parse_functions(self.texts[library]), symbol.decode()
        symbols = self.place_variables(library, windows)
        grid, block = config[:3], config[3:6]
        for index in itertools.product(*map(range, grid[::-1] + block[::-1])):
            specials = {"%dynamic_smem_size": config[6]}
            triples = {"ctaid": index[2::-1], "tid": index[:2:-1], "nctaid": grid, "ntid": block}
            for key, triple in triples.items():
                specials |= {f"%{key}.{axis}": n for axis, n in zip("xyz", triple, strict=True)}
            with contextlib.suppress(SystemExit):
                thread = Thread(functions, symbols, windows, specials)
                thread.call(name, parameters[: len(functions[name][0])])
