include: [functionals, data/iemocap]
