# Five ways to get a regression's uncertainty, on two small datasets: no download, no GPU, under two minutes.
# On a dataset, all methods share the rows and the budget. A fifth of the training rows chooses each run's epochs.
name: regression
kind: regression
datasets:
  - synthetic
  - {name: diabetes, training: {width: 64}}
training: {epochs: 300, lr: 0.01, width: 32, validation: 0.2}
learners: [deep_ensemble, heteroscedastic_ensemble, mc_dropout, swag, bayesian_network]
calibrators: [uncertainty, mahalanobis, kde]
seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
