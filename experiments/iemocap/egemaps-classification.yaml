include: [trainer/iemocap, features/egemaps]
loss: {objective: classification}
