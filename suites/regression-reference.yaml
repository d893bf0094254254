# The comparison in torchregress (github.com/astroai/torchregress), with its seeds and budgets.
# It is a check on the code: one seed, undertrained models, and on synthetic a test set unlike the calibration set.
# For results to quote, run the suite "regression".
name: regression-reference
kind: regression
training: {lr: 0.01, validation: 0}
datasets:
  - name: synthetic
    protocol: original
    train_rows: 160
    calibration_rows: 48
    test_rows: 80
    ood_rows: 80
    seeds: [123]
    training: {epochs: 25, width: 32}
    learners:
      - {name: deep_ensemble, members: 3}
      - {name: heteroscedastic_ensemble, members: 3}
      - {name: mc_dropout, draws: 16}
      - {name: swag, draws: 12}
      - {name: bayesian_network, draws: 16}
  - name: diabetes
    protocol: original
    train_rows: 200
    calibration_rows: 60
    test_rows: 60
    ood_rows: 60
    seeds: [321]
    training: {epochs: 20, width: 64}
    learners:
      - {name: deep_ensemble, members: 3}
      - {name: heteroscedastic_ensemble, members: 3}
      - {name: mc_dropout, draws: 12}
      - {name: swag, draws: 10}
      - {name: bayesian_network, draws: 12}
calibrators: [uncertainty, mahalanobis, kde]
