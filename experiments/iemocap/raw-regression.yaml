include: [trainer/iemocap, features/raw]
loss: {objective: regression}
