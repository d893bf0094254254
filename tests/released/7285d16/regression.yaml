name: frozen-regression
kind: regression
datasets: [synthetic]
training: {epochs: 10, validation: 0}
learners: [deep_ensemble]
calibrators: [uncertainty]
seeds: [1]
