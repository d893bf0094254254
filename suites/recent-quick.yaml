# The expanding and cosine learners and the newer detectors, shortened for a CPU: 500 training images a class.
name: recent-quick
datasets:
  - {name: cifar10, tasks: 5, train_per_class: 500, test_per_class: 100, far: [mnist, texture], ood_limit: 250}
backbone: resnet32
training: {epochs: 4, batch_size: 32, lr: 0.03, schedule: cosine, clip_norm: 1.0, weight_decay: 5e-4}
learners:
  - {name: expanding_der, memory: 500}
  - {name: foster, memory: 500}
  - {name: lucir, memory: 500, backbone: {name: resnet32, final_relu: false}}
calibration: {memory: 200}
calibrators: [energy, mean_shift, robust_anchor, mds_pp, rmds_pp]
seeds: [1]
