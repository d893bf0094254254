"""The names of the learners."""

from tood_bench.learners import pretrained_settings, settings
from tood_bench.registry import Builtin, Registry

TRAINING_VERSION = 1
"""Of what all learners share: the loop, the head, the batches. Raise it whenever that changes a result."""

LEARNERS = Registry(
    kind="learner",
    base="tood_bench.learners.base:Learner",
    builtins={
        "icarl": Builtin("tood_bench.learners.icarl:ICaRL", "iCaRL", settings.IcarlSettings),
        "bic": Builtin("tood_bench.learners.bic:BiasCorrection", "BiC", settings.BicSettings),
        "der": Builtin("tood_bench.learners.der:DarkExperienceReplay", "DER", settings.DerSettings),
        "wa": Builtin("tood_bench.learners.wa:WeightAlignment", "WA", settings.WaSettings),
        "lwf": Builtin("tood_bench.learners.lwf:LearningWithoutForgetting", "LwF", settings.LwfSettings),
        "er_ace": Builtin("tood_bench.learners.er_ace:AsymmetricReplay", "ER-ACE", settings.ErAceSettings),
        "ewc": Builtin("tood_bench.learners.ewc:ElasticWeightConsolidation", "EWC", settings.EwcSettings),
        "lucir": Builtin("tood_bench.learners.lucir:Lucir", "LUCIR", settings.LucirSettings),
        "expanding_der": Builtin(
            "tood_bench.learners.expanding_der:ExpandingDer", "Expanding DER", settings.ReplaySettings
        ),
        "foster": Builtin("tood_bench.learners.foster:Foster", "FOSTER", settings.FosterSettings),
        "simple_cil": Builtin(
            "tood_bench.learners.simple_cil:SimpleCil", "SimpleCIL", pretrained_settings.ClosedFormSettings
        ),
        "ranpac": Builtin("tood_bench.learners.ranpac:RanPac", "RanPAC", pretrained_settings.RanpacSettings),
        "fecam": Builtin("tood_bench.learners.fecam:FeCam", "FeCAM", pretrained_settings.FecamSettings),
        "slca": Builtin("tood_bench.learners.slca:SlowLearner", "SLCA", pretrained_settings.SlcaSettings),
        "l2p": Builtin("tood_bench.learners.l2p:LearningToPrompt", "L2P", pretrained_settings.L2pSettings),
        "replay": Builtin("tood_bench.learners.bounds:Replay", "Replay", settings.ReplaySettings),
        "finetune": Builtin("tood_bench.learners.bounds:Finetune", "Fine-tuning", settings.LearnerSettings),
        "joint": Builtin("tood_bench.learners.bounds:Joint", "Joint", settings.JointSettings),
    },
    aliases={"der++": "der", "derpp": "der", "finetuning": "finetune", "ucir": "lucir"},
)
