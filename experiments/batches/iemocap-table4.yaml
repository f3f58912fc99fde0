experiments: [iemocap/is09-excited]
