"""Runs in stages, and runs that branch from a checkpoint."""

from pathlib import Path

import pytest
import torch

from nnue.errors import UserError
from nnue.training.folder import RunFolder
from nnue.training.reading import find_config, parse_flags, read_settings
from nnue.training.stages import build_stages
from tests.support.games import SAMPLE
from tests.support.runs import before_each_call, checkpoint, curve, net, signalled_at, summary, tiny

STEADY = {"decay": "constant", "warmup_steps": 0}
CLEAN = """\
run: {positions: 1000}
data: {train: [a], filters: {min_ply: 4}}
schedule: {decay: step, step_factor: 0.5, wdl: [{positions: 5, end: 1}, {end: 0}]}
stages:
  - {}
  - run: {batch_size: 10}
    data: {sources: [b]}
    schedule: {decay: cosine, wdl: [{end: 0.5}]}
"""


def stages_of(tmp_path, text, *flags):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    return build_stages(read_settings(tmp_path / "a.yaml") | parse_flags(flags))


def test_a_stage_inherits_what_it_does_not_replace_and_can_use(tmp_path):
    first, second = stages = stages_of(tmp_path, CLEAN)
    assert (first.run.batch_size, second.run.batch_size, second.run.positions) == (16384, 10, 1000)
    assert [(each.files, each.filters.min_ply) for each in second.data.all_sources] == [(["b"], 4)]
    assert (first.schedule.step_factor, len(first.schedule.wdl), len(second.schedule.wdl)) == (0.5, 2, 1)
    RunFolder(tmp_path).write_config(stages)
    assert build_stages(read_settings(tmp_path / "config.yaml")) == stages


def test_stages_as_people_type_them(tmp_path):
    typed = (
        CLEAN.replace("stages", "Stages")
        .replace("- {}", "-")
        .replace("- run: {batch_size: 10}", "- Run.Batch-Size: 1e1")
    )
    assert stages_of(tmp_path, "\ufeff" + typed.replace("\n", "\r\n\r\n")) == stages_of(tmp_path, CLEAN)
    by_flag = stages_of(tmp_path, "run.positions: 7\nstages:\n", "--stages.2.run.positions", "9")
    assert [each.run.positions for each in by_flag] == [7, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stages: {first: {}}", "line 1: stages is a list"),
        ("stages: [5]", "a stage holds sections"),
        ("stages: [{}, {positions: 5}]", "did you mean run.positions"),
        ("stages: [{}, {model.net: small}]", "stages.2.model.net: that is the same for all stages"),
        ("stages: &a [{stages: *a}]", "stages is a list of sections"),
        ("stages: [{}, {run.batch_size: 0}]", "stage 2: run.batch_size is 0"),
        ("stages: [{}, {schedule.step_factor: 0.5}]", "stage 2: schedule.step_factor has no effect"),
        ("run.seed: 1\nstages: [{run.seed: 2}]", "run.seed has no effect, as no stage takes it over"),
        ("stages.3.run.seed: 1", "no stage 2"),
        ("run.keep_optimizer: true", "has no effect in a first stage without run.start_from"),
        (f"stages: [{'{},' * 101}]", "the limit is 100"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        stages_of(tmp_path, text)


def test_stockfishs_recipe():
    first, second = build_stages(read_settings(find_config("recipes/stockfish-19")[1]))
    assert (first.run.steps, second.run.steps, second.loss.endgame_reduction) == (4_587_520, 655_360, 0.05)
    assert second.run.keep_schedule and (second.schedule, second.data) == (first.schedule, first.data)


@pytest.mark.parametrize("name", ["adamw", "ranger", "rangerlite", "schedulefree"])
def test_two_stages_that_keep_everything_are_one(command, device, name):
    common = {
        "optimizer": {"name": name},
        "schedule": {"decay": "one_cycle", "cycle_steps": 35},
        "loss": {"lambda_jitter": 0.2},
    }
    command(*tiny("one", "--run.device", device, **common))
    stages = [{"run.positions": 6500}, {"run": {"positions": 13_500, "keep_schedule": True}}]
    command(*tiny("two", "--run.device", device, run={"positions": None}, stages=stages, **common))
    assert net("two") == net("one") and [each["steps"] for each in summary("two")["stages"]] == [13, 40]


def test_a_branch_that_keeps_everything_ends_as_the_run_did(command):
    command(*tiny("trunk", "--run.checkpoint_positions", 8000, optimizer={"name": "rangerlite"}))
    run = {"start_from": "trunk/checkpoints/positions-8000.ckpt", "positions": 12_000}
    keeps = dict.fromkeys(("keep_optimizer", "keep_data_position", "keep_schedule"), True)
    command(*tiny("branch", run=run | keeps, optimizer={"name": "rangerlite"}))
    assert net("branch") == net("trunk")
    assert "rangerlite doesn't fit adamw" in command.error(*tiny("other", run=run | keeps))
    assert "only its weights" in command.error(*tiny("other", run=keeps | {"start_from": "trunk/final.bin"}))


def test_a_stage_that_keeps_nothing_is_a_run_from_the_net_before(command):
    second = {"run": {"batch_size": 400, "keep_optimizer": False, "keep_data_position": False}, "loss": {"wdl": 0.5}}
    command(*tiny("both", stages=[{}, second]))
    command(*tiny("second", run={"batch_size": 400, "start_from": "both/checkpoints/stage-1.ckpt"}, loss={"wdl": 0.5}))
    assert net("both") == net("second")
    rates = curve("both", "train/learning_rate")
    assert rates[40] == rates[90] == pytest.approx(1e-5) and curve("both", "train/lambda")[90] == 0.5


@pytest.mark.parametrize("kernels", ["tuned", "reference"])
@pytest.mark.parametrize("frozen", [["hidden_weight"], ["Pieces_weight", "pieces_psqt", "accumulator_bias"]])
def test_frozen_tensors_stay_and_the_others_move(command, device, kernels, frozen):
    optimizer = {"name": "schedulefree", "weight_decay": 0.01, "max_gradient_norm": 1}
    run = {"positions": 4000, "kernels": kernels, "device": device}
    command(*tiny("run", run=run, optimizer=optimizer, stages=[{}, {"optimizer.frozen": frozen}]))
    before, after = (checkpoint("run", name)["nnue"]["weights"] for name in ("checkpoints/stage-1", "last"))
    stayed = {
        key.split(".")[0]
        for key in before
        if before[key].numel() and torch.allclose(before[key], after[key], atol=1e-7)
    }
    assert stayed == {name.lower() for name in frozen}


def test_a_thawed_tensor_takes_adams_first_step(command, device):
    """Which is as long as the learning rate, however many steps the others have taken."""
    stages = [{"optimizer.frozen": ["output_bias"]}, {"run.positions": 500}]
    command(*tiny("run", "--run.device", device, schedule=STEADY, stages=stages))
    moved = checkpoint("run")["nnue"]["weights"]["output_bias.own"]
    assert moved.abs().flatten().tolist() == pytest.approx([1e-3] * 4, rel=1e-3)


def test_a_tighter_clip_holds_from_the_stages_start(command):
    stages = [{}, {"run.positions": 500, "optimizer.tensors.output_weight.clip": 0.01}]
    command(*tiny("run", optimizer={"name": "rangerlite"}, stages=stages))
    assert checkpoint("run")["nnue"]["weights"]["output_weight.own"].abs().max() == pytest.approx(0.01)


def test_appending_a_stage_continues_a_finished_run_in_its_folder(command):
    Path("first.binpack").write_bytes(SAMPLE.read_bytes())
    first, second = {"data.train": ["first.binpack"]}, {"loss.wdl": 0.3}
    command(*tiny("whole", stages=[first, second]))
    command(*tiny(None, data={"train": ["first.binpack"]}))
    (folder,) = Path("runs").iterdir()
    finished = net(folder)
    Path("first.binpack").unlink()  # a stage that is behind us needs no data
    assert "stage 2 of 2" in command(*tiny(None, stages=[first, second])) and "stage 1 of" not in command.out
    assert (net(folder, "checkpoints/stage-1"), net(folder)) == (finished, net("whole"))
    assert "already finished" in command(*tiny(None, stages=[first, second]))
    assert "gone on to stage 2" in command.error(*tiny(None, data={"train": ["first.binpack"]}))
    assert "first.binpack" in command.error(*tiny(None, stages=[first, {}]))  # another experiment starts afresh
    (folder / "last.ckpt").unlink()
    Path("first.binpack").write_bytes(SAMPLE.read_bytes())
    assert "last.ckpt is missing" in command.error(*tiny(folder, stages=[first, second, {}]))


def test_only_stages_that_have_not_begun_may_change(command):
    with signalled_at(41):
        command(*tiny("run", stages=[{}, {"loss.wdl": 0.1}, {"loss.wdl": 0.2}]), status=130)
    changed = command.error(*tiny("run", "--model.eval_scale", 300, stages=[{}, {"loss.wdl": 0.5}, {}]))
    assert "stages.2.loss.wdl is 0.1, not 0.5" in changed and changed.count("model.eval_scale is 400") == 1
    assert "has them: loss.wdl 0.1" in command(*tiny("run", stages=[{}, {}, {"loss.wdl": 0.4}]))
    command(*tiny("whole", stages=[{}, {"loss.wdl": 0.1}, {"loss.wdl": 0.4}]))
    assert net("run") == net("whole")


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"data.train": ["nowhere"]}, "'nowhere': no such file"),
        ({"data.train": ["cut.binpack"]}, "cut off"),
        ({"data.view": "white"}, "data.view has no effect on binpack"),
        ({"optimizer.frozen": ["hiden_weight"]}, "did you mean hidden_weight"),
        ({"optimizer.clip": 5}, "doesn't fit int8"),
        ({"loss.function": "nowhere.py:loss"}, "nowhere.py"),
        ({"optimizer.name": "ranger", "run.keep_optimizer": True}, "adamw doesn't fit ranger"),
        ({"run.seed": 1, "run.keep_data_position": True}, "needs the same files"),
    ],
)
def test_the_last_stage_is_checked_before_the_first_step(command, stage, message):
    Path("cut.binpack").write_bytes(SAMPLE.read_bytes()[:-9])
    assert message in command.error(*tiny("run", stages=[{}, {}, stage])) and "stage 3: " in command.err
    assert not Path("run").exists()


@pytest.mark.gpu
def test_a_stage_leaves_no_gpu_memory_to_the_next(command):
    held = {}
    with before_each_call(lambda module, _: held.update({module.progress.stage: torch.cuda.memory_reserved()})):
        run = {"device": "cuda", "positions": 3 << 20, "batch_size": 16384}
        command(*tiny("run", "--model.accumulator.width", 1024, run=run, stages=[{}] * 4))
    assert held[4] < 1.25 * held[1], held
