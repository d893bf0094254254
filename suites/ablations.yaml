# What TOOD's gain depends on. It has one training, the DER run of cifar10-quick, and no variant retrains it.
name: ablations
datasets:
  # Without the val list, so that the held_out memory is tested on the same images as the others.
  - {name: cifar10, tasks: 5, far: [mnist, texture], ood_limit: 2000, test_list: openood}
backbone: {name: resnet32, final_relu: false}
# So few epochs need gentler drops than the paper's.
training: {momentum: 0.9, clip_norm: 1.0, drops: [0.45, 0.7, 0.9], drop_factor: 0.3}
learners:
  - name: der
    memory: 500
    alpha: 0.1
    beta: 0.5
    selection: random
    joint_forward: true
    augment_twice: true
    pad_logits: true
    training: {epochs: 3, batch_size: 32, lr: 0.03, weight_decay: 3e-4}
calibration:
  - {memory: [50, 100, 200, 500, 1000]}
  - {memory: 200, source: [replay, held_out]}
  - {memory: 200, selection: herding}
  - {memory: 200, augment: false}
calibrators:
  - energy
  - task_max
  - {name: mean_shift, margin: [0, 0.25, 0.5, 0.75, 1]}
  - {name: robust_anchor, margin: [0, 0.25, 0.5, 0.75, 1]}
  - {name: mean_shift, split: 2}
  - {name: robust_anchor, split: 2}
  - z_norm
  - task_temperature
seeds: [1]
