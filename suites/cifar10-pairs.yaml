# Do `cifar10`'s rows hang on a quirk of the released code, or on the constant rate that it guesses? Each learner's first
# entry is that suite's, shortened, and each other entry changes one thing.
name: cifar10-pairs
datasets:
  - {name: cifar10, tasks: 5, far: [mnist, texture], ood_limit: 2000}
backbone: {name: resnet32, final_relu: false, avalanche_init: true}
training: {momentum: 0.9, clip_norm: 1.0}
learners:
  - &icarl
    name: icarl
    label: iCaRL
    memory: 500
    memory_per_class: true
    herding_steps: 1000
    grey_border: true
    training: {epochs: 5, batch_size: 128, lr: 0.1, drops: [0.7, 0.9], drop_factor: 0.2, weight_decay: 2e-4}
  - {<<: *icarl, label: iCaRL with a black border, grey_border: false}
  - &bic
    name: bic
    label: BiC
    memory: 500
    selection: random_by_task
    score_uncorrected: true
    replay_batches: true
    softmax_over_batch: true
    correction_by_sgd: true
    newest_correction_only: true
    validation_apart: true
    training: {epochs: 4, batch_size: 128, lr: 0.1, drops: [0.47, 0.7, 0.88], drop_factor: 0.1, weight_decay: 2e-4}
  - {<<: *bic, label: BiC with a softmax over classes, softmax_over_batch: false}
  - &der
    name: der
    label: DER
    memory: 500
    alpha: 0.1
    beta: 0.5
    selection: random
    joint_forward: true
    augment_twice: true
    grey_border: true
    shared_crop: true
    pad_logits: true
    training: &der_training {epochs: 3, batch_size: 32, lr: 0.03, drops: [], weight_decay: 3e-4}
  - {<<: *der, label: DER with a black border, grey_border: false}
  # The drops that the released code takes where a config has no such key.
  - {<<: *der, label: DER with rate drops, training: {<<: *der_training, drops: [0.45, 0.7, 0.9]}}
  - &lwf
    name: lwf
    label: LwF
    alpha: 1
    divide_by_tasks: true
    teacher_in_train_mode: true
    training: &lwf_training {epochs: 5, batch_size: 64, lr: 0.1, drops: [], weight_decay: 5e-4}
  - {<<: *lwf, label: LwF with rate drops, training: {<<: *lwf_training, drops: [0.45, 0.7, 0.9]}}
calibration: {memory: 200, source: train}
calibrators: [energy, mean_shift, robust_anchor]
seeds: [1, 2, 3]
