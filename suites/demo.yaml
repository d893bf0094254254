# Five learners on scikit-learn's handwritten digits: no download, no GPU, under a minute.
# Digits 0 to 7 arrive in four tasks. Digits 8 and 9 are Near-OOD, and patches of photographs are Far-OOD.
name: demo
datasets: [digits]
backbone: convnet
precision: float32
training: {epochs: 10, batch_size: 32, lr: 0.05, drops: [0.7]}
learners:
  - {name: icarl, memory: 80, training: {lr: 0.5}}
  - {name: bic, memory: 80, validation: 0.2}
  - {name: der, memory: 80}
  - {name: wa, memory: 80}
  - lwf
calibration: {memory: 200}
calibrators: [energy, mean_shift, robust_anchor]
seeds: [1]
