# OpenCIL's protocol (Miao et al. 2024) on CIFAR-100 in ten tasks, with PyCIL's schedules.
name: opencil-cifar100
datasets:
  - name: cifar100
    tasks: 10
    class_order: 1993
    preprocessing: openood
    test_list: openood
    ood_share: growing
    id_images: pooled
    fpr_positive: id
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
calibration: {memory: 700}
calibrators: [energy, mean_shift, robust_anchor, msp, mls, gen, react, klm, nnguide, ber, logit_norm]
seeds: [1, 2, 3]
