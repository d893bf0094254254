# The paper's CIFAR-10 learners on a short schedule, sized for a CPU: about ten minutes a run on two cores.
name: cifar10-quick
datasets:
  - {name: cifar10, tasks: 5, far: [mnist, texture], ood_limit: 2000}
backbone: {name: resnet32, final_relu: false}
# So few epochs need gentler drops than the paper's.
training: {momentum: 0.9, clip_norm: 1.0, drops: [0.45, 0.7, 0.9], drop_factor: 0.3}
learners:
  - name: icarl
    memory: 500
    memory_per_class: true
    herding_steps: 1000
    training: {epochs: 5, batch_size: 128, lr: 0.1, weight_decay: 2e-4}
  - name: bic
    memory: 500
    selection: random_by_task
    score_uncorrected: true
    replay_batches: true
    softmax_over_batch: true
    correction_by_sgd: true
    newest_correction_only: true
    training: {epochs: 4, batch_size: 128, lr: 0.1, weight_decay: 2e-4}
  - name: der
    memory: 500
    alpha: 0.1
    beta: 0.5
    selection: random
    joint_forward: true
    augment_twice: true
    pad_logits: true
    training: {epochs: 3, batch_size: 32, lr: 0.03, weight_decay: 3e-4}
  - name: wa
    memory: 500
    selection: random
    training: {epochs: 6, batch_size: 128, lr: 0.1, weight_decay: 2e-4}
  - name: lwf
    alpha: 1
    divide_by_tasks: true
    teacher_in_train_mode: true
    training: {epochs: 6, batch_size: 64, lr: 0.1, weight_decay: 5e-4}
calibration: {memory: 200, source: train}
calibrators: [energy, mean_shift, robust_anchor, neighbour_anchor]  # The last is not from the paper.
seeds: [1, 2, 3]
