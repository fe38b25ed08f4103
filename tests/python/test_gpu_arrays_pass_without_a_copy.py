"""The CUDA array interface and DLPack, with producers of our own over device memory."""

import re

import pytest

SCENARIOS = "producers"


def test_maps_of_a_device_array_move_nothing(play, accelerator):
    logs = re.findall(r"(?s)begin\n(.*?)end\n", play("no_copies", accelerator).stderr)
    assert [(log.count("launch on"), log.count(" copy ")) for log in logs] == [(7, 0)] * 4


@pytest.mark.parametrize("name", ["overlapping_and_mixed", "refusals", "streams"])
def test_the_protocols_are_followed(play, accelerator, name):
    play(name, accelerator, OMP2PTX_SIM="")


def test_an_array_chooses_its_device(play):
    play("several_devices", OMP2PTX_SIM_DEVICES="2")


def test_a_device_array_cannot_run_on_the_host(play):
    play("on_the_host", "host")
