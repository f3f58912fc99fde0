include: [functionals, data/compare]
balance: {oversample: true, loss_weights: true}
