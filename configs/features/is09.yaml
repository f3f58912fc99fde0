# Tarantino et al., sections 3.1 and 3.4.
features: {kind: is09, level: functionals, normalisation: neutral}
