"""The base of every group of settings: strict about keys, lenient about spelling."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tood_bench.errors import UserError, suggestion


def plain(name: str) -> str:
    """The form in which names are compared: `CIFAR-100` is `cifar100`, and `Mean Shift` is `mean_shift`."""
    return re.sub(r"[\s_-]", "", name).lower()


def spelled(name: str, choices: Any) -> str:
    """The choice that `name` spells, or `name` itself if it spells none."""
    return next((choice for choice in choices if plain(choice) == plain(name)), name)


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def added(default: Any, **limits: Any) -> Any:
    """A setting that released runs lack. At its default it goes unrecorded, so that new seeds pool with theirs."""
    return Field(default, json_schema_extra={"added": True}, **limits)


class Settings(BaseModel):
    """Declare each setting as a typed field with a default. A docstring below it is its help."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        respelled: dict[str, Any] = {}
        for written, value in given.items():
            key = spelled(str(written), cls.model_fields)
            if key in respelled:
                raise ValueError(f'"{key}" is given twice')
            if key in cls.model_fields:
                accepted = list(_leaves(cls.model_fields[key].annotation))
                if isinstance(value, str):
                    value = spelled(value, [leaf for leaf in accepted if isinstance(leaf, str)])
                items = value if isinstance(value, list) else [value]
                if any(isinstance(item, bool) for item in items) and not {bool, Any} & set(accepted):
                    raise ValueError(f"{key} cannot be true or false")
            respelled[key] = value
        return respelled

    @classmethod
    def parse(cls, given: object, where: str, owner: str | None = None) -> Self:
        """Validate what a user wrote at `where`, such as `learners[2]`, and name every mistake in it."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems: dict[str, str] = {}
            for problem in error.errors():
                key = str(problem["loc"][0]) if problem["loc"] else ""
                place = ".".join(part for part in (where, key) if part)
                reason = problem["msg"].removeprefix("Value error, ")
                if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
                    whose = f' of "{owner}"' if owner else ""
                    message = f"{place} is not a setting{whose}. {suggestion(key, cls.model_fields)}"
                elif problem["type"] == "missing":
                    message = f"{place} is missing."
                elif key:
                    message = f"{place} cannot be {str(problem['input'])[:60]}: {reason[0].lower()}{reason[1:]}."
                else:
                    message = f"{place}: {reason}." if place else f"{reason}."
                problems.setdefault(key, message)
            raise UserError("\n".join(problems.values())) from None

    def changed(self) -> dict[str, Any]:
        """What identities hash. Defaults are left out, so that a setting added later changes no hash."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def flat(self, prefix: str) -> dict[str, Any]:
        """Every setting under a dotted key, as results record them."""
        fields, changed = type(self).model_fields, self.changed()
        unrecorded = {key for key in fields if fields[key].json_schema_extra == {"added": True} and key not in changed}
        return {f"{prefix}.{key}": value for key, value in self.model_dump(mode="json", exclude=unrecorded).items()}


def _leaves(annotation: Any) -> Iterator[Any]:
    """The types and literal values inside an annotation."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif arguments := get_args(annotation):
        for argument in arguments:
            yield from _leaves(argument)
    elif isinstance(annotation, type) or annotation is Any:
        yield annotation
