# Section 3.3 lists 0.0005 twice. The last rate is taken to be 0.00005, which goes on the series.
experiments: [compare/lstm1-attention2-balanced]
grid:
  trainer.learning_rate: [0.05, 0.005, 0.0005, 0.00005]
  model.keep_probability: [0.5, 0.7, 0.8]
  model.dense_units: [20, 50, 100]
