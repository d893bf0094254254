"""The names of the learners."""

from tood_bench.learners import settings
from tood_bench.registry import Builtin, Registry

LEARNERS = Registry(
    kind="learner",
    base="tood_bench.learners.base:Learner",
    builtins={
        "icarl": Builtin("tood_bench.learners.icarl:ICaRL", settings.IcarlSettings),
        "bic": Builtin("tood_bench.learners.bic:BiasCorrection", settings.BicSettings),
        "der": Builtin("tood_bench.learners.der:DarkExperienceReplay", settings.DerSettings),
        "wa": Builtin("tood_bench.learners.wa:WeightAlignment", settings.WaSettings),
        "lwf": Builtin("tood_bench.learners.lwf:LearningWithoutForgetting", settings.LwfSettings),
        "er_ace": Builtin("tood_bench.learners.er_ace:AsymmetricReplay", settings.ErAceSettings),
        "ewc": Builtin("tood_bench.learners.ewc:ElasticWeightConsolidation", settings.EwcSettings),
        "finetune": Builtin("tood_bench.learners.bounds:Finetune", settings.LearnerSettings),
        "replay": Builtin("tood_bench.learners.bounds:Replay", settings.ReplaySettings),
        "joint": Builtin("tood_bench.learners.bounds:Joint", settings.JointSettings),
    },
    aliases={"der++": "der", "derpp": "der", "finetuning": "finetune"},
)
