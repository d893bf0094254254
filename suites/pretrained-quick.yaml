# The pretrained learners, shortened for a CPU: a small ViT at 112 pixels, and 100 training images a class.
name: pretrained-quick
datasets:
  - name: cifar10
    tasks: 5
    image_size: 112
    interpolation: bicubic
    train_per_class: 100
    test_per_class: 50
    far: [mnist, texture]
    ood_limit: 75
backbone: "timm:vit_small_patch16_224.augreg_in21k"
training: {epochs: 3, batch_size: 16, lr: 0.01, drops: [], weight_decay: 5e-4}
learners:
  - simple_cil
  - {name: ranpac, label: RanPAC with adapter, adapter: 64, training: {schedule: cosine}}
  - slca
  - {name: l2p, training: {optimizer: adamw, lr: 0.001875, weight_decay: 0}}
calibration: {memory: 100, augment: false}
calibrators: [energy, mean_shift, robust_anchor, mls]
seeds: [1]
