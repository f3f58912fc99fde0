include: [functionals, data/compare]
data: {module: compare}
balance: {oversample: true, loss_weights: true}
