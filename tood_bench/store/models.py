"""The tables. Their columns carry the names of the fields in `tood_bench.records`."""

from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, Double, ForeignKey, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    metadata = MetaData(naming_convention={"pk": "pk_%(table_name)s", "fk": "fk_%(table_name)s_%(column_0_name)s"})
    type_annotation_map: ClassVar[dict[Any, Any]] = {str: Text, float: Double, dict[str, Any]: JSON, list[Any]: JSON}


class RunRow(Base):
    __tablename__ = "runs"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    dataset: Mapped[str]
    learner: Mapped[str]
    seed: Mapped[int] = mapped_column(BigInteger)
    tasks: Mapped[int]
    settings: Mapped[dict[str, Any]]
    methods: Mapped[dict[str, Any]]
    error: Mapped[str | None]


class ProgressRow(Base):
    __tablename__ = "progress"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    trained_tasks: Mapped[int]
    device: Mapped[str]
    precision: Mapped[str]
    versions: Mapped[dict[str, Any]]
    started: Mapped[str]
    finished: Mapped[str | None]
    train_seconds: Mapped[float]
    train_images: Mapped[int] = mapped_column(BigInteger)
    weights: Mapped[list[Any]]
    earlier: Mapped[list[Any]] = mapped_column(server_default="[]")


class TrainingStepRow(Base):
    __tablename__ = "training_steps"

    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    checkpoint: Mapped[int] = mapped_column(primary_key=True)
    epochs: Mapped[list[Any]]
    watched: Mapped[dict[str, Any]]
    steps: Mapped[str]


class EvaluationRow(Base):
    __tablename__ = "evaluations"

    id: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str] = mapped_column(ForeignKey("runs.id"))
    settings: Mapped[dict[str, Any]]
    sets: Mapped[list[Any]]
    caveats: Mapped[list[Any]]
    images: Mapped[dict[str, Any]] = mapped_column(server_default="{}")


class EvaluationStepRow(Base):
    __tablename__ = "evaluation_steps"

    evaluation_id: Mapped[str] = mapped_column(ForeignKey("evaluations.id"), primary_key=True)
    checkpoint: Mapped[int] = mapped_column(primary_key=True)
    facts: Mapped[dict[str, Any]]
    seconds: Mapped[float]


class ScoreRow(Base):
    __tablename__ = "scores"

    id: Mapped[str] = mapped_column(primary_key=True)
    evaluation_id: Mapped[str] = mapped_column(ForeignKey("evaluations.id"))
    calibrator: Mapped[str]
    settings: Mapped[dict[str, Any]]
    version: Mapped[str]
    caveats: Mapped[list[Any]]
    error: Mapped[str | None]


class ScoreStepRow(Base):
    __tablename__ = "score_steps"

    score_id: Mapped[str] = mapped_column(ForeignKey("scores.id"), primary_key=True)
    checkpoint: Mapped[int] = mapped_column(primary_key=True)
    facts: Mapped[dict[str, Any]]


class CellRow(Base):
    """R[checkpoint, task] of one score against one OOD set, in percent."""

    __tablename__ = "cells"

    score_id: Mapped[str] = mapped_column(ForeignKey("scores.id"), primary_key=True)
    checkpoint: Mapped[int] = mapped_column(primary_key=True)
    ood_set: Mapped[str] = mapped_column(primary_key=True)
    task: Mapped[int] = mapped_column(primary_key=True)
    auroc: Mapped[float]
    fpr95: Mapped[float]
    aupr_in: Mapped[float]
    aupr_out: Mapped[float]


class MembershipRow(Base):
    __tablename__ = "memberships"

    suite: Mapped[str] = mapped_column(primary_key=True)
    score_id: Mapped[str] = mapped_column(ForeignKey("scores.id"), primary_key=True)
    asked: Mapped[str] = mapped_column(server_default="")
    labels: Mapped[dict[str, Any]] = mapped_column(server_default="{}")


class MethodRow(Base):
    """The version of a method that was run last. Results of any other version are outdated."""

    __tablename__ = "methods"

    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]
