experiments:
  - iemocap/functionals
  - iemocap/is09-classification
  - iemocap/is09-regression
  - iemocap/egemaps-classification
  - iemocap/egemaps-regression
  - iemocap/raw-classification
  - iemocap/raw-regression
fuse:
  iemocap/fusion: [iemocap/functionals, iemocap/is09-classification]
