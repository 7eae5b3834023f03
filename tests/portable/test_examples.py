import pytest
import suite


@pytest.mark.parametrize("example", suite.EXAMPLES)
def test_the_example_matches_numpy(run, example):
    example(run)
