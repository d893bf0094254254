# The TOOD paper's CIFAR-10 table, with the settings of the authors' released code: 120 million images.
name: cifar10
datasets:
  - {name: cifar10, tasks: 5}
backbone: {name: resnet32, final_relu: false, avalanche_init: true}
training: {momentum: 0.9, clip_norm: 1.0}
learners:
  - name: icarl
    memory: 500
    memory_per_class: true
    herding_steps: 1000
    grey_border: true
    training: {epochs: 70, batch_size: 128, lr: 0.1, drops: [49, 63], drop_factor: 0.2, weight_decay: 2e-4}
  - name: bic
    memory: 500
    selection: random_by_task
    score_uncorrected: true
    replay_batches: true
    softmax_over_batch: true
    correction_by_sgd: true
    newest_correction_only: true
    validation_apart: true
    training: {epochs: 170, batch_size: 128, lr: 0.1, drops: [80, 120, 150], drop_factor: 0.1, weight_decay: 2e-4}
  - name: der
    memory: 500
    alpha: 0.1
    beta: 0.5
    selection: random
    joint_forward: true
    augment_twice: true
    grey_border: true
    shared_crop: true
    pad_logits: true
    training: {epochs: 50, batch_size: 32, lr: 0.03, drops: [], weight_decay: 3e-4}
  - name: wa
    memory: 500
    selection: random
    training: {epochs: 170, batch_size: 128, lr: 0.1, drops: [80, 120, 150], drop_factor: 0.1, weight_decay: 2e-4}
  - name: lwf
    alpha: 1
    divide_by_tasks: true
    teacher_in_train_mode: true
    training: {epochs: 100, batch_size: 64, lr: 0.1, drops: [], weight_decay: 5e-4}
calibration: {memory: 200, source: train}
calibrators: [energy, mean_shift, robust_anchor]
seeds: [1, 2, 3]
