name: frozen
datasets:
  - {name: digits, tasks: 2, train_per_class: 40, test_per_class: 8, ood_limit: 40}
backbone: convnet
precision: float32
training: {epochs: 3, batch_size: 32, lr: 0.05}
learners: [{name: der, memory: 32}, {name: bic, memory: 80, validation: 0.2}]
calibration: {memory: 40}
calibrators: [energy, robust_anchor]
