# The TOOD paper's ImageNet-1K table: 100 tasks of 10 classes, with the settings of the authors' released code.
# The paper names ResNet-18, where the released configs say ResNet-50. It gives no size for the calibration memory.
name: imagenet
datasets:
  - {name: imagenet, tasks: 100}
backbone: resnet18
training: {epochs: 30, batch_size: 64, lr: 0.1, drops: [13, 21, 27], drop_factor: 0.1, weight_decay: 1e-4, clip_norm: 1.0}
learners:
  - name: bic
    memory: 20000
    selection: random_by_task
    score_uncorrected: true
    replay_batches: true
    softmax_over_batch: true
    correction_by_sgd: true
    newest_correction_only: true
    validation_apart: true
  - name: wa
    memory: 20000
    selection: random
  - name: der
    memory: 20000
    alpha: 0.1
    beta: 0.8
    selection: random
    joint_forward: true
    augment_twice: true
    grey_border: true
    shared_crop: true
    pad_logits: true
    training: {lr: 0.03}
calibration: {memory: 7000, source: train}
calibrators: [energy, mean_shift, robust_anchor]
seeds: [1]
