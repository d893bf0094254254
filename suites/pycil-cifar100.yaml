# The field's usual check of accuracy: CIFAR-100 in ten tasks with PyCIL's schedules. The report has its figures too.
name: pycil-cifar100
datasets:
  - {name: cifar100, tasks: 10, class_order: 1993}
backbone: resnet32
# Every memory is 2,000 herded exemplars. A first_length of 1.176 makes the first task 200 epochs.
training: {epochs: 170, batch_size: 128, lr: 0.1, weight_decay: 2e-4}
learners:
  - name: icarl
    training: {drops: [80, 120], first_length: 1.176, first_weight_decay: 5e-4, first_drops: [0.3, 0.6, 0.85]}
  - name: bic
    training: {drops: [60, 100, 140]}
  - name: wa
    training: {drops: [60, 100, 140], first_length: 1.176, first_weight_decay: 5e-4, first_drops: [0.3, 0.6, 0.85]}
  - name: foster
    training: {schedule: cosine, weight_decay: 5e-4, first_length: 1.176}
  - name: expanding_der
    training: {drops: [80, 120, 150], first_length: 1.176, first_weight_decay: 5e-4, first_drops: [0.3, 0.6, 0.85]}
  - name: replay
    training: {epochs: 70, drops: [30, 50], first_length: 2.857, first_weight_decay: 5e-4, first_drops: [0.3, 0.6, 0.85]}
  - name: lwf
    alpha: 3
    training:
      {epochs: 250, drops: [60, 120, 180, 220], first_length: 0.8, first_weight_decay: 5e-4, first_drops: [0.3, 0.6, 0.8]}
  - name: lucir  # PyCIL lacks it. This is its paper's schedule.
    backbone: {name: resnet32, final_relu: false}
    training: {epochs: 160, drops: [80, 120], weight_decay: 5e-4}
calibration: {memory: 700}
calibrators: [energy, mean_shift, robust_anchor]
seeds: [1, 2, 3]
