include: [trainer/iemocap, features/egemaps]
loss: {objective: regression}
