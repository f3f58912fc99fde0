experiments:
  - compare/functionals
  - compare/lstm1
  - compare/lstm2
  - compare/lstm1-balanced
  - compare/lstm2-balanced
  - compare/lstm1-attention2
  - compare/lstm2-attention1
  - compare/lstm2-attention2
  - compare/lstm1-attention2-balanced
  - compare/lstm2-attention1-balanced
  - compare/lstm2-attention2-balanced
seeds: [0, 1, 2]
fuse:
  compare/fusion: [compare/functionals, compare/lstm1-attention2-balanced]
