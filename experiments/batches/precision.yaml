# Mixed precision should score as fp32 does, within the spread of the seeds.
experiments: [lstm, transformer]
grid:
  trainer.precision: [32, auto]
seeds: [0, 1, 2]
