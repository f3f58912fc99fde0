include: [trainer/iemocap, features/is09]
loss: {objective: classification}
