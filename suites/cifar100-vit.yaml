# Learners on a ViT-B/16 pretrained on ImageNet-21K, with RanPAC's preprocessing. The first four learners share one
# pass over 90,000 images. The last three train through the ViT, and want a GPU.
name: cifar100-vit
datasets:
  - name: cifar100
    tasks: 10
    class_order: 1993
    image_size: 224
    interpolation: bicubic
    augmentation: resized_crop
    ood_limit: 5000
backbone: {name: "timm:vit_base_patch16_224.augreg_in21k", pixels: unit}
learners:
  - simple_cil
  - {name: ranpac, label: Ridge, projection: 0}
  - {name: ranpac, label: RanPAC}
  - fecam
  - name: ranpac
    label: RanPAC with adapter
    adapter: 64
    training: {epochs: 20, batch_size: 48, lr: 0.01, schedule: cosine, weight_decay: 5e-4}
  - name: slca
    backbone: {name: "timm:vit_base_patch16_224.augreg_in21k", pixels: dataset}
    training: {epochs: 20, batch_size: 128, lr: 0.01, drops: [18], weight_decay: 5e-4}
  - name: l2p
    training: {epochs: 5, batch_size: 16, optimizer: adamw, lr: 0.001875, drops: [], weight_decay: 0}
calibration: {memory: 700, augment: false}
calibrators: [energy, mean_shift, robust_anchor, mls, knn, mds_pp, rmds_pp]
seeds: [1, 2, 3]
