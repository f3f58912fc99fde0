# Tarantino et al., sections 3.1 and 3.4.
features: {kind: egemaps, level: functionals, normalisation: neutral}
