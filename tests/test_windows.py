"""What Windows does otherwise, imitated on Linux."""

import io
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from nnue import files
from nnue.cli.main import main
from tests.support.games import SAMPLE
from tests.support.runs import signalled_at, tiny


@pytest.fixture
def open_files_stay(monkeypatch):
    """A file that is open or mapped can't be renamed, replaced or deleted. Gives the attempts that were checked."""
    checked = []

    def in_use():
        names = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
        for descriptor in Path("/proc/self/fd").iterdir():
            with suppress(OSError):
                names.add(str(descriptor.readlink()))
        return names

    def guarded(function, count):
        def call(*arguments, **options):
            for path in (Path(each).absolute() for each in arguments[:count]):
                checked.append(path.name)
                assert str(path) not in in_use() or path.name.endswith(".lock"), path
            return function(*arguments, **options)

        return call

    if sys.platform != "linux":
        pytest.skip("reads /proc")
    for name, count in {"replace": 2, "rename": 2, "unlink": 1, "remove": 1}.items():
        monkeypatch.setattr(os, name, guarded(getattr(os, name), count))
    return checked


def test_a_run_replaces_no_open_file(command, open_files_stay):
    flags = "--run.checkpoint_seconds", 0, "--run.validate_every", 4000
    with signalled_at(8):
        command(*tiny("run", *flags), status=130)
    command(*tiny("run", *flags))
    command(*tiny("run", *flags, stages=[{}, {"run": {"positions": 4000}}]))
    command("serialize", "run/last.ckpt", "a.ckpt")
    command("serialize", "run/final.bin", "b.ckpt")
    command("serialize", "b.ckpt", "b.ckpt", "--layout", "raw")
    command("serialize", "run/final.bin", "run/final.bin")
    assert open_files_stay.count("last.ckpt") > 3


def test_data_commands_delete_no_open_file(command, open_files_stay, stockfish):
    command("data", "convert", SAMPLE, "a.txt.zst", "--shuffle", "--memory", 0.01, "--first", 20_000)
    command("data", "convert", "a.txt.zst", "b.bf", "--split", 8000)
    command(*tiny("run", "--data.train", "a.txt.zst", "--run.positions", 500))
    command("data", "generate", "c.vf", "--engine", stockfish, "--positions", 1, "--depth", 1, "--processes", 1)
    assert "c.vf.unfinished" in open_files_stay


def test_a_write_waits_for_another_programs_reading(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "Access is denied")] * 3, os.replace

    def busy(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", busy)
    monkeypatch.setattr(files, "_REPLACE_SECONDS", 60)
    with files.write_atomically(tmp_path / "a") as file:
        file.write(b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


def test_output_in_a_code_page(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    assert main(["data", "convert", str(SAMPLE), str(tmp_path / "партии.vf"), "--first", "10"]) == 0
    monkeypatch.chdir(tmp_path)
    assert main(tiny("сеть", "--run.positions", 500)) == 0 and main(["inspect", "сеть/final.bin"]) == 0
