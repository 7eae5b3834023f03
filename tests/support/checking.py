"""For the tests of kl.checking."""

import warnings

import pytest

import kernlet as kl


def fault_of(launch, *arguments):
    with pytest.raises(kl.KernelError) as caught, kl.checking():
        launch(*arguments)
    return caught.value


def run_cleanly(launch, *arguments):
    """With no fault, and nothing that goes unchecked."""
    with warnings.catch_warnings(), kl.checking():
        warnings.simplefilter("error")
        launch(*arguments)
