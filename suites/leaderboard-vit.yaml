# Every detector that needs no linear head, on the frozen learners of `cifar100-vit`. It makes no further pass.
name: leaderboard-vit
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
calibration: {memory: 700, augment: false}
calibrators: [
  energy, mean_shift, robust_anchor, neighbour_anchor, task_likeness, task_max, z_norm, task_temperature, msp, mls,
  gen, temp_scaling, klm, knn, kde, mds, rmds, mds_pp, rmds_pp, she,
]
seeds: [1, 2, 3]
