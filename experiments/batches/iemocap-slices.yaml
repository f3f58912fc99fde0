experiments: [iemocap/is09-classification]
