include: [iemocap/is09-classification]
data: {excited: replace}
