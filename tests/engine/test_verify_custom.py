import os
from pathlib import Path

import pytest

from nnue.netfile.convert import export_net
from tests.support import simple_engine
from tests.support.custom import config_of, lively_net
from tests.support.games import engine_script

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the engine is started by a shell script")


@pytest.fixture
def verify(command):
    export_net(lively_net(config_of("plain", **{"model.buckets": 8})), Path("my net.bin"), Path("lively"))

    def run(mistake, *flags, status=1):
        engine_script("engine", simple_engine, 32, 8, mistake)
        command("verify", "my net.bin", "--engine", "./engine", "--positions", 200, *flags, status=status)
        return command.err if status else command.out

    return run


@pytest.mark.parametrize(
    ("mistake", "flags"),
    [("none", []), ("white", ["--view", "white"]), ("pawns", ["--unit", 100]), ("command", ["--command", "score"])],
)
def test_an_engine_that_agrees(verify, mistake, flags):
    assert "'static eval:'\n200 of 200 positions agree with Simple 1.0" in verify(mistake, *flags, status=0)


@pytest.mark.parametrize(
    ("mistake", "looks"),
    [
        ("sign", "a sign: the engine prints the negative"),
        ("white", "a sign, for one colour"),
        ("factor", "a constant factor: the engine prints 0.59"),
        ("pawns", "pass --unit 100"),
        ("tempo", "a constant offset: the engine prints +28"),
        ("bucket", "one bucket: only 5"),
        ("order", "one colour: only with Black"),
        ("mirror", "mirroring: only with a king on files e to h"),
        ("floor", "It is in negative values alone"),
        ("material", "close, but not equal"),
        ("unrelated", "no pattern"),
        ("command", "'eval' didn't print a number"),
    ],
)
def test_a_mismatch_is_named(verify, mistake, looks):
    assert looks in verify(mistake)


def test_what_is_sent_to_the_engine_stays_one_command(verify):
    assert "one line of text" in verify("none", "--command", "eval\nquit")
    assert "no option 'Net'; it has EvalFile" in verify("none", "--option", "Net")
    assert "prints 0 for every position" in verify("zero", "--label", "static eval")
