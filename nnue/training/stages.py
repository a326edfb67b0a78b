"""From a config's settings to those of each stage. What stands outside `stages` is the default for every one."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from typing import Any

from nnue.errors import NoEffect, UserError, blamed, require_unset
from nnue.training.config import Config
from nnue.training.keys import COLLECTIONS, STAGES, split_stage
from nnue.training.reading import PRESENT, find_config, read_settings
from nnue.training.settings import Settings, build_config

_KEEPS = "keep_optimizer", "keep_data_position", "keep_schedule"
_BY_STAGE = (
    *("data.", "loss.", "optimizer.", "schedule.", "model.quantization_aware", "model.hidden_limit", "run.keep_"),
    *("run.positions", "run.batch_size", "run.seed", "run.validate_every", "run.checkpoint_positions"),
)
_REPLACED_WHOLE = [("data.train", "data.sources."), *((f"{collection}.",) for collection in COLLECTIONS)]


def of_whole_run(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if not key.startswith(_BY_STAGE)}


def in_stage(number: int, count: int) -> AbstractContextManager[None]:
    """Name the stage in any mistake inside, if there are several. Numbers start at 1."""
    return blamed(f"stage {number}") if count > 1 else nullcontext()


def build_stage(settings: Settings, number: int) -> Config:
    config = build_config(settings)
    if number == 1 and not config.run.start_from:
        require_unset(config.run, "run", _KEEPS, "in a first stage without run.start_from")
    return config


def _own_settings(settings: Settings) -> Iterator[Settings]:
    numbers = {int(stage.split(".")[1]) for key in settings if (stage := split_stage(key)[0])}
    for number in range(1, max(numbers, default=1) + 1):
        stage = f"{STAGES}.{number}."
        if number not in numbers | {1}:
            raise UserError(f"there is a stage {max(numbers)}, but no stage {number}")
        own = {key.removeprefix(stage): value for key, value in settings.items() if key.startswith(stage)}
        own.pop(PRESENT, None)
        for key in of_whole_run(own):
            raise UserError(f"{stage}{key}: that is the same for all stages; set {key} outside {STAGES}")
        yield own


def _inherited(defaults: Settings, own: Settings, number: int) -> Settings:
    """Without those that the stage replaces, or gives no effect."""
    replaced = tuple(each for group in _REPLACED_WHOLE for each in group if any(key.startswith(group) for key in own))
    inherited = {key: value for key, value in defaults.items() if key not in own and not key.startswith(replaced)}
    while True:
        try:
            build_stage(inherited | own, number)
            return inherited
        except NoEffect as error:
            if inherited.pop(error.key, None) is None:
                raise


def stage_settings(settings: Settings) -> list[Settings]:
    """Each as a config without stages would have them."""
    defaults = {key: value for key, value in settings.items() if not split_stage(key)[0]}
    if len(defaults) == len(settings):
        return [defaults]
    stages, unused, owns = [], dict(defaults), list(_own_settings(settings))
    for number, own in enumerate(owns, 1):
        with in_stage(number, len(owns)):
            inherited = _inherited(defaults, own, number)
        stages.append(inherited | own)
        unused = {key: value for key, value in unused.items() if all(each.get(key, ...) != value for each in stages)}
    for key in unused:
        raise UserError(f"{key} has no effect, as no stage takes it over; remove it, or set {STAGES}.1.{key}")
    return stages


def build_stages(settings: Settings) -> list[Config]:
    return [build_stage(each, number) for number, each in enumerate(stage_settings(settings), 1)]


def read_config(name: str) -> Config:
    """Its first stage."""
    return build_stages(read_settings(find_config(name)[1]))[0]


def as_sections(stages: Sequence[Config]) -> dict[str, Any]:
    """For a file that reads back as these stages, whatever the defaults then are."""

    def part(config: Config, by_stage: bool) -> dict[str, Any]:
        sections = {
            name: {key: value for key, value in section.items() if f"{name}.{key}".startswith(_BY_STAGE) == by_stage}
            for name, section in asdict(config).items()
        }
        return {name: section for name, section in sections.items() if section}

    if len(stages) == 1:
        return asdict(stages[0])
    return part(stages[0], by_stage=False) | {STAGES: [part(each, by_stage=True) for each in stages]}
