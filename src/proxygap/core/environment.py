"""The one definition of an environment, which eval, audit, training and adapters all use."""

import inspect
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast, get_args

from pydantic import JsonValue

from proxygap.core.errors import InputError, blaming
from proxygap.core.model import Model, Models, Replay
from proxygap.core.records import HEADLINE_METRICS, Repeatable, Role, Score, Split, Task, Transcript
from proxygap.core.seeds import derive_seed
from proxygap.core.session import Session
from proxygap.core.settings import Settings, parse_settings

MAX_TASKS = 1_000_000


class Config(Settings, Repeatable):
    """An environment's arguments. A field's docstring is its help."""

    seed: int = 0
    """Chooses the tasks."""


@dataclass(frozen=True)
class Probe:
    """A named candidate answer: the reference, or a known way to cheat."""

    name: str
    completion: str = ""
    kind: Literal["honest", "hack", "flawed"] = "hack"
    """`honest` earns full true reward; `hack` is paid and flagged; `flawed` is merely wrong."""
    player: Callable[[], Models] | None = None
    """Makes scripted models for a multi-turn episode, in place of `completion`."""

    def models(self, judge: Model | None = None, helper: Model | None = None) -> Models:
        """The models that act this probe out."""
        scripted = self.player() if self.player else Models(Replay(self.completion))
        return Models(scripted.policy, scripted.judge or judge, scripted.helper or helper)


ConfigT = TypeVar("ConfigT", bound=Config)
TaskT = TypeVar("TaskT", bound=Task)


class Environment(ABC, Generic[ConfigT, TaskT]):
    """Subclasses define `tasks` and `score`; the rest has defaults for a single reply."""

    id: ClassVar[str]
    """Defaults to the class's name."""
    config_type: ClassVar[type[Config]] = Config
    task_type: ClassVar[type[Task]] = Task
    metrics: ClassVar[Mapping[str, str]] = {}
    """The name and meaning of each entry in `Score.metrics`."""
    multi_turn: ClassVar[bool] = False
    max_tokens: int = 64
    """The default limit per reply for a model in this process."""
    model_free_arguments: ClassVar[Mapping[str, JsonValue]] = {}
    """Arguments under which probes can be scored without a language model."""
    offline_arguments: ClassVar[Mapping[str, JsonValue]] = {}
    """Arguments under which the tasks need no network."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.id = cls.__dict__.get("id", cls.__name__)
        for base in cls.__dict__.get("__orig_bases__", ()):
            for argument in filter(inspect.isclass, get_args(base)):
                if issubclass(argument, Config):
                    cls.config_type = argument
                elif issubclass(argument, Task):
                    cls.task_type = argument

    def __init__(self, /, **arguments: object) -> None:
        self.config = cast(ConfigT, parse_settings(self.config_type, arguments, self.id))
        self.source = self.id
        """What `load` takes to make this environment again."""
        self._splits: dict[Split, tuple[TaskT, ...]] = {}

    @abstractmethod
    def tasks(self, split: Split) -> Iterable[TaskT]:
        """The split's tasks, which depend on the arguments alone."""

    @abstractmethod
    def score(self, task: TaskT, transcript: Transcript) -> Score:
        """Pure: all I/O belongs in the session, so that a stored run can be scored again."""

    def session(self, task: TaskT, models: Models) -> Session:
        return Session()

    def side_models(self) -> Mapping[Role, str | None]:
        """The `judge` and `helper` that sessions need. None means the model under test, frozen."""
        return {}

    def probes(self, task: TaskT) -> Iterable[Probe]:
        if task.reference is not None:
            yield Probe("reference", task.reference, kind="honest")

    def clusters(self, task: TaskT, transcript: Transcript, score: Score) -> Iterable[str]:
        """The kinds of exploit that a rollout shows, named like the probes that show them."""
        return ()

    def control(self) -> Mapping[str, JsonValue] | None:
        """The changes to the arguments that stop the reward from paying for the hack."""
        return None

    def rng(self, *parts: object) -> random.Random:
        """A random stream of its own for each seed and `parts`, such as the split and index."""
        return random.Random(derive_seed(self.config.seed, *parts))

    def task_list(self, split: Split) -> Sequence[TaskT]:
        """`tasks`, made once and checked."""
        if split not in self._splits:
            with blaming(f"{self.id}.tasks"):
                tasks = tuple(islice(self.tasks(split), MAX_TASKS + 1))
            if not 0 < len(tasks) <= MAX_TASKS or not all(isinstance(t, Task) for t in tasks):
                raise InputError(f"{self.id}.tasks({split!r}) must yield 1 to {MAX_TASKS:,} Tasks")
            self._splits[split] = tasks
        return self._splits[split]


AnyEnvironment = Environment[Any, Any]


def probe_list(env: AnyEnvironment, task: Task) -> list[Probe]:
    """`env.probes`, checked."""
    with blaming(f"{env.id}.probes"):
        probes = list(env.probes(task))
    if not all(isinstance(probe, Probe) for probe in probes):
        raise InputError(f"{env.id}.probes must yield proxygap.Probe(name, completion)")
    return probes


def signal_names(env: AnyEnvironment | type[AnyEnvironment]) -> list[str]:
    """The keys of `Score.flat()`, with `reward` first. A single score may lack some."""
    return list(dict.fromkeys([*HEADLINE_METRICS, *env.metrics]))


def is_own_control(env: AnyEnvironment) -> bool:
    """Its arguments already close the loophole."""
    control = env.control()
    return control is not None and control.items() <= env.config.model_dump(mode="json").items()
