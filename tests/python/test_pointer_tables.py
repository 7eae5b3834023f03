"""What a list of arrays, and a sequence's assignments, ask of the driver."""

import pytest

import kernlet as kl
from support.arrays import address_of, current_streams, torch_array
from support.cache import build
from support.driver import pointer_bytes

SOURCE = "__global__ void k(const float* const* xs, int n, float** ys) {}"
kernel = kl.Kernel(SOURCE, "k")


def tables_of(launches):
    """The addresses that the last launch finds in its two tables, after the others have run."""
    *writers, last = launches
    memory = {}
    for writer in writers:
        start = int.from_bytes(writer.parameters[0], "little")
        for offset in range(0, 8 * writer.block[0], 8):
            memory[pointer_bytes(start + offset)] = writer.parameters[1][offset : offset + 8]
    items = [int.from_bytes(item, "little") for item in memory.values()]
    first, second = (list(memory).index(last.parameters[i]) for i in (0, 2))
    return items[first:second], items[second:]


@pytest.mark.parametrize("count", [1, 600])
def test_the_tables_are_written_in_the_launchs_stream(driver, count):
    xs, ys = [torch_array(1) for _ in range(count)], [torch_array(1), torch_array(1)]
    current_streams["torch", 0] = stream = driver.new_stream(0)
    kernel[1, 1](xs, 0, ys)
    borrow, *launches, give_back = driver.calls("borrow", "launch", "return", "synchronize")
    assert (borrow.name, give_back.name) == ("borrow", "return")
    assert {call.stream for call in (borrow, *launches, give_back)} == {stream}
    assert tables_of(launches) == (list(map(address_of, xs)), list(map(address_of, ys)))


def test_a_captured_table_belongs_to_the_graph(driver):
    current_streams["torch", 0] = stream = driver.new_stream(0)
    driver.set_capturing(stream, True)
    kernel[1, 1]([torch_array(1)], 0, [torch_array(1)])
    driver.set_capturing(stream, False)
    assert [call.name for call in driver.calls("borrow", "launch", "return")] == ["launch"] * 2


def test_a_sequence_updates_only_the_node_that_writes_the_table(driver):
    step, (x, y, z) = (
        kl.sequence(lambda xs, ys: kernel[1, 1](xs, 0, ys)),
        (torch_array(1) for _ in range(3)),
    )
    step([x], [y])
    driver.take_log()
    step([z], [x])
    update, *launches = driver.calls("instantiate", "update", "launch")
    assert (update.name, update.node) == ("update", 0)
    assert tables_of(launches) == ([address_of(z)], [address_of(x)])


def test_a_refused_launch_writes_no_table(driver):
    with pytest.raises(kl.ArgumentValueError, match="an item of argument 3.*one place"):
        kernel[1, 1]([torch_array(1)], 0, [torch_array(1, gpu=1)])
    with pytest.raises(kl.ArgumentValueError, match="shared_bytes"):
        kernel.configure(1, 1, shared_bytes=1 << 20)([torch_array(1)], 0, [])
    assert driver.calls("launch", "borrow") == []


def test_compiling_ahead_builds_the_writer_too(cache):
    assert build(kl.Kernel(SOURCE, "k"), arch="sm_86")[1] == 2


def test_a_loaded_binary_takes_lists(driver, tmp_path):
    (tmp_path / "k.cubin").write_bytes(kernel.compile(arch="sm_90a").binary)
    loaded, x, y = kl.Module.load(tmp_path / "k.cubin")["k"], torch_array(1), torch_array(1)
    loaded[1, 1]([x], 0, [y])
    assert tables_of(driver.calls("launch")) == ([address_of(x)], [address_of(y)])
    with pytest.raises(kl.ArgumentTypeError, match=r"item \[0\]: expected const float\*"):
        loaded[1, 1]([torch_array(1, "int32")], 0, [y])


def test_assignments_are_nodes_of_the_graph(driver):
    step = kl.sequence(lambda x, y, z: (x.zero_(), y.fill_(2), z.copy_(y)))
    step(torch_array(4), torch_array(4), torch_array(4, "bfloat16"))
    assert [call.nodes for call in driver.calls("instantiate")] == [3]
