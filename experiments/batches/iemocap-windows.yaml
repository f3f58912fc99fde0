experiments: [iemocap/is09-classification]
grid:
  windows.size: [100, 200, 300, 400, 500]
  windows.step: [10%, 20%, 30%, 50%, 100%]
seeds: [0, 1, 2, 3, 4]
folds: [5]
