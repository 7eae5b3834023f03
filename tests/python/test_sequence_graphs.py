"""What a sequence asks of the driver."""

import dataclasses
import gc
import struct

import pytest

import kernlet as kl
from kernlet import gemm
from support import run_python
from support.arrays import address_of, cupy_array, current_streams, torch_array
from support.driver import pointer_bytes
from support.kernels import add, axpy, taking


def two_adds(x, y, value):
    add[1, 4](x, 1)
    add[1, 4](y, value)


def names(driver):
    return [
        call.name
        for call in driver.calls("instantiate", "update", "replay", "wait", "synchronize", "launch")
    ]


def test_only_the_nodes_that_changed_are_updated(driver):
    step, (x, y, z) = kl.sequence(two_adds), (torch_array(4) for _ in range(3))
    step(x, y, 2.0)
    assert names(driver) == ["instantiate", "replay", "launch", "launch"]
    for arguments, nodes in [
        ((x, y, 2.0), []),
        ((x, y, 2), []),
        ((x, y, 3.0), [1]),
        ((z, y, 3.0), [0]),
        ((y, x, -0.0), [0, 1]),
        ((y, x, 0.0), [1]),
    ]:
        step(*arguments)
        *updates, _, last = driver.calls("instantiate", "update", "launch")
        assert [update.node for update in updates] == nodes
        assert last.parameters == [
            pointer_bytes(address_of(arguments[1])),
            struct.pack("f", arguments[2]),
        ]
    assert step.stats() == (1, 1)


def test_each_layout_and_device_has_its_trace(driver, make):
    step = kl.sequence(
        lambda x: taking("kernlet::View<float, 2>")[1, 1](x) if x.itemsize == 4 else None
    )
    arrays = [
        make((2, 2)),
        make((2, 2)).T,
        make((2, 3)),
        make((2, 2), "float64"),
        make((2, 2), gpu=1),
    ]
    for x in arrays * 2:
        step(x)
    assert step.stats().traces == 5
    assert [launch.device for launch in driver.calls("launch")] == [0, 0, 0, 1] * 2
    assert driver.current_device() == 0


def test_a_number_of_another_type_picks_another_instance(driver):
    kernel = kl.Kernel("template <class T> __global__ void k(T) {}", "k")
    step = kl.sequence(lambda value: kernel[1, 1](value))
    for value, expected in [
        (1, struct.pack("i", 1)),
        (1.0, struct.pack("f", 1)),
        (kl.Int8(1), b"\1"),
    ]:
        step(value)
        assert driver.launch().parameters == [expected]
    driver.set_current_device(1)
    step(kl.Int8(1))
    assert (driver.launch().device, step.stats().traces) == (1, 1)


def test_structs_and_addresses_stay_live(driver):
    kernel = taking("Two, float*", "struct Two { char bytes[2]; };")
    step = kl.sequence(lambda two, pointer: kernel[1, 1](two, pointer))
    for two, address in [(b"ab", 256), (b"ac", 256), (b"ac", 512)]:
        step(two, kl.Pointer(address))
        assert driver.launch().parameters == [two, pointer_bytes(address)]


def test_static_values_that_python_calls_equal_are_told_apart(driver):
    seen = []
    step = kl.sequence(lambda value: seen.append(value), static="value")
    values = [1, 1.0, True, 0.0, -0.0, (1,), (1.0,), [1], "a", None, kl.Float16(0), -kl.Float16(0)]
    settings = dataclasses.make_dataclass("Settings", ["scale"])
    for wrap in (settings, lambda x: frozenset([x]), lambda x: {"a": x}):
        values += [wrap(1), wrap(1.0)]
    for value in values * 2:
        step(value)
    assert repr(seen) == repr(values)


def test_a_placeholder_has_the_manners_of_its_own_library(driver):
    seen = []
    step = kl.sequence(lambda x: seen.append(x.transpose(0, 1).shape))
    for make in (torch_array, cupy_array) * 2:
        step(make((2, 3)))
    assert seen == [(3, 2), (2, 3)]


def test_the_first_replay_follows_the_stream_that_its_arrays_were_made_on(driver):
    current_streams["torch", 0], other = driver.new_stream(0), driver.new_stream(0)
    inside = torch_array(4)
    step = kl.sequence(lambda: add[1, 4](inside, 1)).configure(stream=other)
    step()
    step()
    assert driver.order() == [(other, current_streams["torch", 0]), *[("launch", other)] * 2]


def test_python_can_exit_while_a_daemon_thread_replays():
    code = """
        import threading, time
        import kernlet as kl
        kernel = kl.Kernel("__global__ void k(float*, float2) {}", "k")
        step = kl.sequence(lambda rows: [kernel[1, 1](x, (1, 2)) for x in rows] and None)
        def work():
            while True:
                step([kl.empty(4, "float32") for _ in range(8)])
        step([kl.empty(4, "float32") for _ in range(8)])
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
        print("done")
    """
    assert [run_python(code) for _ in range(4)] == ["done\n"] * 4


def test_it_replays_on_the_current_stream_or_the_given_one(driver, library, make):
    step, x = kl.sequence(two_adds), make(4)
    current_streams[library, 0], other = driver.new_stream(0), driver.new_stream(0)
    step(x, x, 1)
    step.configure(stream=other)(x, kl.empty(4, "float32"), 1)
    assert driver.order() == [
        *[("launch", current_streams[library, 0])] * 2,
        (other, 0),
        *[("launch", other)] * 2,
        (0, other),
    ]
    with pytest.raises(kl.ArgumentValueError, match="the stream is on GPU 1"):
        step.configure(stream=driver.new_stream(1))(x, x, 1)


def test_the_options_of_a_launch_reach_its_node(driver):
    @kl.sequence
    def step(x):
        add[0, 4](x, 1)
        add.configure(4, 4, cooperative=True, shared_bytes=60000)(x, 1)
        add.configure(4, 4, cluster=2, programmatic=True)(x, 1)

    step(torch_array(4))
    first, second = driver.calls("launch")
    assert (first.cooperative, first.shared) == (1, 60000)
    assert (second.cluster, second.programmatic) == ((2, 1, 1), 1)
    with pytest.raises(kl.ArgumentValueError, match="must run all at once"):
        kl.sequence(lambda x: add.configure(999, 4, cooperative=True)(x, 1))(torch_array(4))


def test_inside_a_capture_it_launches_plainly_and_keeps_what_the_capture_uses(driver):
    step = kl.sequence(lambda x: axpy[1, 4](1, kl.empty(4, "float32"), x), max_graphs=1)
    gc.collect()
    before = driver.live_allocations()
    current_streams["torch", 0] = stream = driver.new_stream(0)
    driver.set_capturing(stream, True)
    step(torch_array(4))
    assert names(driver) == ["launch"]
    driver.set_capturing(stream, False)
    for size in (5, 6, 6):
        step(torch_array(size))
    assert driver.live_allocations() == before + 2
    step.clear()
    assert driver.live_allocations() == before


def test_graphs_are_bounded_and_memory_outlives_its_replays(driver):
    step = kl.sequence(lambda x: axpy[1, 4](1, kl.empty(4, "float32"), x), max_graphs=3)
    gc.collect()
    graphs, allocations = driver.live_graphs(), driver.live_allocations()
    driver.set_busy(True)
    try:
        for size in (4, 5, 6, 4, 7, 4, 8, 4):
            step(torch_array(size))
        assert driver.live_allocations() == allocations + 5
        assert "synchronize" not in names(driver)
    finally:
        driver.set_busy(False)
    step(torch_array(4))
    assert step.stats() == (5, 3)
    assert (driver.live_graphs(), driver.live_allocations()) == (graphs + 3, allocations + 3)
    del step
    assert (driver.live_graphs(), driver.live_allocations()) == (graphs, allocations)


def test_a_product_gets_new_descriptors_and_a_workspace_of_the_graph(driver):
    step = kl.sequence(lambda a, w, out: gemm.matmul(a, w.T, out=out))
    memory, w, out = (torch_array(shape, "bfloat16") for shape in [2048, (64, 64), (16, 64)])
    for offset, launches in [(0, 1), (8, 1), (1, 2), (0, 1)]:
        a = memory[offset : offset + 1024].view(16, 64)
        step(a, w, out)
        calls = driver.calls("launch", "borrow")
        assert [call.name for call in calls] == ["launch"] * launches
        assert pointer_bytes(address_of(a)) in b"".join(calls[0].parameters)
