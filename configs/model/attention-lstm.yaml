# Gorrostieta et al., Table 1.
model: {kind: lstm, cells: 128, dense_units: 20, keep_probability: 0.7}
